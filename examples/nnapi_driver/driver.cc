#include "driver.h"

#include <gemmlowp/fixedpoint/fixedpoint.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>

namespace driver {
namespace {

template <int integer_bits>
using Fixed = gemmlowp::FixedPoint<std::int16_t, integer_bits>;

template <class T>
T saturate(std::int32_t x) {
  return static_cast<T>(std::clamp<std::int32_t>(x, std::numeric_limits<T>::min(), std::numeric_limits<T>::max()));
}

std::int32_t row_times(const Bytes& matrix, int row, const Bytes& vector) {
  return std::inner_product(vector.begin(), vector.end(), matrix.begin() + row * Lstm::kUnits, 0);
}

}  // namespace

// For a factor below 1.
std::int32_t Device::scale(std::int32_t x, double factor) const {
  int exponent = 0;
  const auto multiplier = static_cast<std::int32_t>(std::round(std::ldexp(std::frexp(factor, &exponent), 31)));
  if (rounds_once_) return static_cast<std::int32_t>(((std::int64_t{x} * multiplier >> (30 - exponent)) + 1) >> 1);
  return gemmlowp::RoundingDivideByPOT(gemmlowp::SaturatingRoundingDoublingHighMul(x, multiplier), -exponent);
}

Bytes Device::convolve(const Convolution& layer, const Bytes& image) const {
  using C = Convolution;
  Bytes result;
  for (int y = 0; y < C::kSide - 2; ++y) {
    for (int x = 0; x < C::kSide - 2; ++x) {
      for (int o = 0; o < C::kChannels; ++o) {
        std::int32_t sum = layer.bias[o];
        for (int tap = 0; tap < 9; ++tap) {
          const int pixel = (y + tap / 3) * C::kSide + x + tap % 3;
          for (int c = 0; c < C::kChannels; ++c) {
            sum += (image[pixel * C::kChannels + c] - C::kInputZero) * layer.weights[(o * 9 + tap) * C::kChannels + c];
          }
        }
        const double factor = double{C::kInputScale * layer.weight_scales[o]} / C::kOutputScale;
        result.push_back(saturate<std::int8_t>(scale(sum, factor) + C::kOutputZero));
      }
    }
  }
  return result;
}

LstmState Device::step(const Lstm& cell, const Bytes& input, const LstmState& state) const {
  LstmState next;
  for (int unit = 0; unit < Lstm::kUnits; ++unit) {
    std::array<std::int32_t, 4> gates{};
    for (int g = 0; g < 4; ++g) {
      const Lstm::Gate& gate = cell.gates[g];
      const std::int32_t fresh = scale(row_times(gate.input_weights, unit, input) + gate.bias[unit],
                                       Lstm::kWeightScale * Lstm::kInputScale / Lstm::kGateScale);
      const std::int32_t recurrent = scale(row_times(gate.recurrent_weights, unit, state.output),
                                           Lstm::kWeightScale * Lstm::kOutputScale / Lstm::kGateScale);
      const auto sum = Fixed<3>::FromRaw(saturate<std::int16_t>(saturate<std::int16_t>(fresh) + recurrent));
      gates[g] = (g == 2 ? gemmlowp::tanh(sum) : gemmlowp::logistic(sum)).raw();
    }
    next.cell[unit] = saturate<std::int16_t>(gemmlowp::RoundingDivideByPOT(gates[1] * state.cell[unit], 15) +
                                             gemmlowp::RoundingDivideByPOT(gates[0] * gates[2], 19));
    const std::int32_t hidden = gates[3] * gemmlowp::tanh(Fixed<4>::FromRaw(next.cell[unit])).raw();
    next.output[unit] = saturate<std::int8_t>(scale(hidden, 0x1p-30 / Lstm::kOutputScale));
  }
  return next;
}

}  // namespace driver
