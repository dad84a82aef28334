// What the recurrent operators share: the layouts of a sequence, dynamic-range weights, activations and state.
#pragma once

#include <optional>
#include <string>

#include "loaders/tflite/op.h"
#include "ops/activation.h"
#include "quant/row_quantization.h"

namespace qref::tflite {

/// How an operator holds a sequence. The IR's layout is [steps, batch, n].
enum class Layout { one_step, time_major, batch_major };

Value to_steps(Layout layout, Value sequence);
Value from_steps(Layout layout, Value steps);

/// One direction of a layer.
struct Direction {
  Layout layout;
  Value x;             ///< In the operator's layout.
  Value auxiliary;     ///< Likewise. It meets weights of its own, and may be absent.
  std::string prefix;  ///< Of its inner values' names.
  bool reverse = false;

  Dim batch() const { return x.dim(layout == Layout::time_major ? 1 : 0); }
  SourceLayout source_layout() const;
};

/// The weights of a layer on float32 values. If they are integers it is a dynamic-range layer, which quantizes each row
/// that meets a matrix.
class FloatWeights {
 public:
  /// All weights must have the type of the input `typical`.
  FloatWeights(const Op& op, Dim typical);

  /// How rows are quantized, if they are.
  std::optional<RowRange> rows() const { return rows_; }

  // The real values of an input of this shape: exact for a matrix, and for other weights rounded to float32.
  Value matrix(Dim index, const Shape& shape) const;
  Value elementwise(Dim index, const Shape& shape) const;

  /// x as a matrix meets it. Exposes any quantized values under `label`.
  Value operand(Value x, const std::string& label) const;

  /// The same for a direction's input and auxiliary input, side by side, as [steps, batch, n].
  Value operand(const Direction& direction) const;

 private:
  const Op& op_;
  ElementType type_;
  std::optional<RowRange> rows_;
};

/// An input of exactly this type and shape.
Value input_of(const Op& op, Dim index, ElementType type, const Shape& shape);

/// The scale of weights. Invalid unless their zero point is 0.
float symmetric_scale(const Op& op, Dim index);

/// A state, in this shape. Invalid unless it is a variable of this type with as many elements.
Value state_of(const Op& op, Dim index, ElementType type, const Shape& shape);

/// Sets a state to the step of `steps` that ran last, if any did.
void keep_last_step(const Op& op, Dim index, Value steps, bool reverse);

/// fused_activation_function, which may be TANH here.
ops::Activation cell_activation(const Op& op);

}  // namespace qref::tflite
