// The long short-term memory layer, in floats.
#pragma once

#include <optional>

#include "ops/activation.h"
#include "ops/recurrence.h"
#include "quant/row_quantization.h"

namespace qref::ops {

/// The operands and all the results of ops/recurrence.h, and the operands below. The gates are i, f, g and o, in that
/// order. At each step, with sums taken from left to right as in Rnn:
///
///   a       = W x + R h + P c, where g has no peephole P, and o's reads c'
///   a       = (a - mean) / sqrt(variance + 1e-8) * L over the gate's units, if there are layer norm weights
///   i, f, o = gate_activation(a + Wb + Rb)
///   g       = candidate_activation(a + Wb + Rb)
///   c'      = clipped(f c + i g, cell_clip)
///   h'      = o cell_activation(c'), and with a projection then clipped(Wp h' + bias, projection_clip)
struct Lstm {
  static constexpr Traits kTraits{.name = "Lstm"};

  /// All of these are optional.
  struct In : recurrence::In {
    static constexpr int kInitialCell = 7;         ///< c, [B, U]
    static constexpr int kPeepholeWeights = 8;     ///< P, [3 U], for i, f and o
    static constexpr int kLayerNormWeights = 9;    ///< L, [4 U]
    static constexpr int kProjectionWeights = 10;  ///< Wp, [O, U]
    static constexpr int kProjectionBias = 11;     ///< [O]
    static constexpr int kCount = 12;
  };

  /// A gate that is computed from another still has rows in the weights and biases, which are ignored.
  enum Coupling {
    uncoupled,
    input_from_forget,  ///< i = 1 - f
    forget_from_input,  ///< f = 1 - i
  };

  ElementType type = ElementType::float32;  ///< Of the results.
  bool reverse = false;
  Activation gate_activation{Activation::sigmoid};
  Activation candidate_activation{Activation::tanh};
  Activation cell_activation{Activation::tanh};
  Coupling coupling = uncoupled;
  double cell_clip = kNoClip;
  double projection_clip = kNoClip;
  bool output_peephole_reads_previous_cell = false;
  /// In R h, h is first quantized to uint8 and dequantized, with one scale and zero point for the whole batch.
  bool quantize_hidden = false;
  // If set, each row that meets R, or Wp, first goes through round_to_row_steps().
  std::optional<RowRange> hidden_rows;
  std::optional<RowRange> projected_rows;

  Specs infer(InputSpecs in) const;
  double work(InputSpecs in, InputSpecs out) const;
  void run(Inputs in, Outputs out) const;
};

}  // namespace qref::ops
