// The two integer LSTM cells of NNAPI and TFLite. Gates are listed in the order input, forget, cell, output.
#pragma once

#include <array>
#include <string_view>

#include "arithmetic/requantizer.h"
#include "graph/lowering.h"
#include "ops/quantized_lstm.h"
#include "recipes/quantized.h"

namespace qref {

inline constexpr std::array<std::string_view, 4> kGateLabels{"input_gate", "forget_gate", "cell_gate", "output_gate"};

struct LstmState {
  Value output;
  Value cell;
};

/// The state after each of T steps: [T, B, O] and [T, B, U].
struct LstmSteps {
  Value outputs;
  Value cells;
};

/// A cell with int8 inputs, weights and outputs, and an int16 state. ops/quantized_lstm.h has the shapes and the steps.
struct QuantizedLstmParameters {
  /// Symmetric weights, or none.
  struct Weights {
    Value stored;
    float scale = 0;
  };
  struct Gate {
    Weights input;  ///< An input gate without these is coupled to the forget gate.
    Weights recurrent;
    Weights peephole;
    Weights layer_norm;
    Value bias;
    float sum_scale = 0x1p-12F;  ///< Of steps 1 and 2. Without layer norm the curve reads that sum in units of 2^-12.
  };
  struct Units {
    float scale;
    std::int32_t zero;
  };

  std::array<Gate, 4> gates;
  Weights projection;
  Value projection_bias;
  Units input;
  Units hidden;
  Units output;
  float cell_scale;  ///< It has a power_of_two_exponent() from -15 to -9.
  float cell_clip;   ///< A clip is off unless it is positive.
  float projection_clip;
  bool rows_run_apart = false;  ///< Each row is a batch of its own, which shows with Quirk::peephole_stride.
};

class QuantizedLstmCell {
 public:
  /// The site at which the cell's quirks are chosen.
  static Site site() { return {SiteKind::recurrent, ElementType::int8}; }

  QuantizedLstmCell(Lowering& op, const QuantizedLstmParameters& parameters);

  LstmState step(Value x, const LstmState& previous);

  /// x is [T, B, I].
  LstmSteps sequence(Value x, const LstmState& initial);

  /// Exposes the multipliers, and the sums, gates and hidden state of that step or sequence.
  void expose_working(const SourceLayout& to_source_layout = std::identity{}) const;

 private:
  using Gate = ops::QuantizedLstm::Gate;

  bool has_quirk(Quirk quirk) const { return op_.arithmetic().has_quirk(site(), quirk); }
  ops::QuantizedLstm::Factor factor_of(const ScaleRatio& ratio) const;
  ops::QuantizedLstm::GateMultipliers gate_multipliers(const QuantizedLstmParameters::Gate& gate) const;
  std::optional<std::int32_t> clip_in_steps(float clip, float scale, float most) const;
  ops::QuantizedLstm::Range projection_range() const;
  std::int32_t hidden_zero() const;
  void set_peephole_stride();
  Values operands(Value x, const LstmState& previous) const;
  void expose_factor(const std::string& label, const ops::QuantizedLstm::Factor& factor) const;

  Lowering& op_;
  QuantizedLstmParameters parameters_;
  int cell_exponent_;
  Requantizer how_;
  ops::QuantizedLstm attributes_;
  Values last_results_;
};

/// The older cell, with uint8 inputs and outputs of scale 2^-7 and zero point 128, and an int16 state of scale 2^-11.
struct BasicQuantizedLstm {
  std::array<Value, 4> weights;  ///< Each uint8 [units, n].
  std::array<Value, 4> biases;   ///< Each int32 [units].
  Dim weights_zero;
  float bias_scale;
};

struct BasicLstmStep : LstmState {
  std::array<Value, 4> sums;  ///< As the gates' curves read them.
};

/// `inputs` is [batch, n]: the cell's input and its previous output, side by side. Exposes each gate's working.
BasicLstmStep basic_quantized_lstm_step(Lowering& op, const BasicQuantizedLstm& cell, Value inputs,
                                        Value previous_cell);

}  // namespace qref
