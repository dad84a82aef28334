// A stand-in for a vendor's driver. It shares no code with qref: its fixed-point arithmetic is gemmlowp's.
#pragma once

#include <cstdint>
#include <vector>

namespace driver {

using Bytes = std::vector<std::int8_t>;

/// A 3 x 3 convolution without padding, from [1, kSide, kSide, kChannels] to as many channels.
struct Convolution {
  static constexpr int kSide = 16;
  static constexpr int kChannels = 8;
  static constexpr float kInputScale = 0.05F;
  static constexpr int kInputZero = -3;
  static constexpr float kOutputScale = 0.2F;
  static constexpr int kOutputZero = 5;

  Bytes weights;  ///< [kChannels, 3, 3, kChannels]
  std::vector<float> weight_scales;
  std::vector<std::int32_t> bias;
};

/// An LSTM cell of kUnits inputs and outputs, with no peephole, layer norm or projection.
struct Lstm {
  static constexpr int kUnits = 16;
  static constexpr float kInputScale = 1.0F / 64;
  static constexpr float kWeightScale = 0.003F;
  static constexpr float kGateScale = 1.0F / 4096;
  static constexpr float kCellScale = 1.0F / 2048;
  static constexpr float kOutputScale = 1.0F / 128;

  struct Gate {
    Bytes input_weights;  ///< [kUnits, kUnits], as the recurrent ones.
    Bytes recurrent_weights;
    std::vector<std::int32_t> bias;
  };
  std::vector<Gate> gates;  ///< Input, forget, cell and output.
};

struct LstmState {
  Bytes output = Bytes(Lstm::kUnits);
  std::vector<std::int16_t> cell = std::vector<std::int16_t>(Lstm::kUnits);
};

class Device {
 public:
  /// A device that rounds once where NNAPI rounds twice is off by at most 1, which Android's own tests allow.
  explicit Device(bool rounds_once) : rounds_once_(rounds_once) {}

  Bytes convolve(const Convolution& layer, const Bytes& image) const;
  LstmState step(const Lstm& cell, const Bytes& input, const LstmState& state) const;

 private:
  std::int32_t scale(std::int32_t x, double factor) const;

  bool rounds_once_;
};

}  // namespace driver
