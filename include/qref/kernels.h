// Single operations on the caller's own buffers, with no model. They run the kernels that models run, keep nothing
// between calls, and may be called from many threads at once. A call that fails leaves its outputs as they were.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "qref/export.h"
#include "qref/multiplier.h"
#include "qref/options.h"
#include "qref/rounding.h"
#include "qref/status.h"
#include "qref/tensor.h"

namespace qref::kernels {

/// A dense row-major array that a call reads, and that must outlive it: {pointer, {2, 3}}, {vector, {2, 3}}, a vector
/// alone for rank 1, or a Tensor. {} omits an optional one.
struct Input {
  Input() = default;
  Input(const Tensor& tensor) : Input(tensor.type(), tensor.data(), tensor.shape()) {}

  /// For types that C++ lacks, such as float16.
  Input(ElementType of, const void* elements, Shape extents) : type(of), data(elements), shape(std::move(extents)) {}

  template <class T>
  Input(const T* elements, Shape extents) : Input(element_type_of<T>(), elements, std::move(extents)) {}

  template <class T>
  Input(const std::vector<T>& elements, Shape extents) : Input(elements.data(), std::move(extents)) {
    count = elements.size();
  }

  template <class T>
  Input(const std::vector<T>& elements) : Input(elements, {static_cast<std::int64_t>(elements.size())}) {}

  ElementType type = ElementType::undefined;
  const void* data = nullptr;
  Shape shape;
  std::optional<std::size_t> count;  ///< If it is known, the call checks it against the shape.
};

/// Where a result goes, and the type that it is to have: {pointer, count} or a vector, with exactly as many elements
/// as the result, or {type, tensor} to be given a new Tensor. It may be an input's buffer. {} discards the result.
struct Output {
  Output() = default;
  Output(ElementType of, Tensor& result) : type(of), tensor(&result) {}
  Output(ElementType of, void* elements, std::size_t size) : type(of), data(elements), count(size) {}

  template <class T>
  Output(T* elements, std::size_t size) : Output(element_type_of<T>(), elements, size) {}

  template <class T>
  Output(std::vector<T>& elements) : Output(elements.data(), elements.size()) {}

  ElementType type = ElementType::undefined;
  void* data = nullptr;
  std::size_t count = 0;
  Tensor* tensor = nullptr;
};

/// None of these changes a bit.
struct Options {
  std::string kernels = "tuned";  ///< As in RunOptions.
  int threads = 1;
  Limits limits;
};

/// y = saturate(apply_multiplier(x - input_zero, multiplier, rounding) + output_zero), then clamped to [low, high].
/// It is unpredictable unless x - input_zero is in the domain, and the value fits int32 before it is saturated.
struct Rescaling {
  enum class Domain {
    nnapi,         ///< 0 <= shift <= 62, and x * 2^max(31 - shift, 0) fits int32.
    tosa_scale32,  ///< multiplier >= 0, 2 <= shift <= 62, and x fits both int32 and `shift` bits.
    tosa_scale16,  ///< 0 <= multiplier < 2^15, 2 <= shift <= 62, and x fits int48.
  };

  std::vector<Multiplier> multipliers;  ///< One, or one for each index of the last axis.
  Rounding rounding = Rounding::twice;
  Domain domain = Domain::nnapi;
  std::int32_t input_zero = 0;
  std::int32_t output_zero = 0;
  std::optional<std::int32_t> low;
  std::optional<std::int32_t> high;
};

/// x and y are integers of up to 48 bits.
QREF_API Status rescale(const Input& x, const Rescaling& how, const Output& y, const Options& options = {}) noexcept;

/// Repeats x, of any type, multiples[axis] times along each axis.
QREF_API Status tile(const Input& x, const Shape& multiples, const Output& y, const Options& options = {}) noexcept;

/// x / 2 * erfc(-x / sqrt(2)), correctly rounded for float32, float16 and bfloat16. y has x's type.
QREF_API Status gelu(const Input& x, const Output& y, const Options& options = {}) noexcept;

/// GELU's tanh form, computed in binary64 and rounded once.
QREF_API Status gelu_tanh(const Input& x, const Output& y, const Options& options = {}) noexcept;

/// What follows a sum of integer products. A finished sum that is outside int32 is unpredictable.
struct Accumulation {
  std::int32_t input_zero = 0;
  std::int32_t weight_zero = 0;
  Input bias;                          ///< Optional: int32, one for each index of the result's last axis.
  std::optional<Rescaling> rescaling;  ///< Without one, the result is the int32 sums.
};

/// y[..., m, n] = sum over k of (x[..., m, k] - input_zero) * (weights[..., k, n] - weight_zero), plus bias[n].
/// x and the weights are integers of up to 16 bits. The leading axes broadcast.
QREF_API Status matrix_product(const Input& x, const Input& weights, const Accumulation& how, const Output& y,
                               const Options& options = {}) noexcept;

/// Each list has an entry for each spatial axis, or is empty for all ones or, of the pads, all zeros.
struct Window {
  Shape strides;
  Shape dilations;
  Shape pads_before;
  Shape pads_after;
  std::int64_t groups = 1;  ///< The number of input channels, for a depthwise convolution.
};

/// x is [N, spatial..., C], the weights are [O, kernel..., C / groups], and y is [N, spatial..., O]. x and the weights
/// are integers of up to 16 bits. Padding adds nothing to a sum, as if it held the input's zero point.
QREF_API Status convolution(const Input& x, const Input& weights, const Window& window, const Accumulation& how,
                            const Output& y, const Options& options = {}) noexcept;

/// A simple recurrent layer of floats, for T steps of a batch of B, with I inputs and U units:
/// h' = activation(W x + R h + input_bias + recurrent_bias), summed in that order in binary64, and rounded once.
struct Rnn {
  enum class Activation { identity, relu, relu1, relu6, tanh, sigmoid };

  Input input_weights;      ///< W, [U, I]
  Input recurrent_weights;  ///< R, [U, U]
  Input input_bias;         ///< [U], optional
  Input recurrent_bias;     ///< [U], optional
  Activation activation = Activation::tanh;
  bool reverse = false;  ///< Runs from the last step to the first. The results keep the input's order.
};

/// x is [T, B, I], and `steps` [T, B, U], of x's type. The hidden states are [B, U]; an omitted first one is 0.
QREF_API Status rnn(const Input& x, const Input& first_hidden, const Rnn& layer, const Output& steps,
                    const Output& last_hidden, const Options& options = {}) noexcept;

/// One step of NNAPI's QUANTIZED_LSTM as documented, for a batch of B, with I inputs, U units and O outputs.
/// Each multiplier's comment gives its ratio of scales. There `sum` is the gate's intermediate scale with layer norm
/// and 2^-12 without, and `cell` is 2^(cell_integer_bits - 15). To have them all derived, use qref/nnapi.h instead.
struct QuantizedLstm {
  struct Gate {
    Input input_weights;               ///< int8 [U, I]
    Input recurrent_weights;           ///< int8 [U, O]
    Input bias;                        ///< int32 [U], optional
    Input peephole_weights;            ///< int16 [U], optional. The cell gate has none.
    Input layer_norm_weights;          ///< int16 [U], optional
    Multiplier input_multiplier;       ///< input_weights * input / sum, by Derivation::float32
    Multiplier recurrent_multiplier;   ///< recurrent_weights * output / sum, by Derivation::float32
    Multiplier peephole_multiplier;    ///< cell * peephole_weights / sum, rounded to float32
    Multiplier layer_norm_multiplier;  ///< layer_norm_weights, with 12 then taken from the shift
  };

  Gate input_gate;  ///< Left empty, it is coupled to the forget gate.
  Gate forget_gate;
  Gate cell_gate;
  Gate output_gate;
  Multiplier hidden_multiplier;  ///< 2^-30 / hidden, rounded to float32

  Input projection_weights;          ///< int8 [O, U], optional. Without them O is U.
  Input projection_bias;             ///< int32 [O], optional
  Multiplier projection_multiplier;  ///< projection_weights * hidden / output, by Derivation::float32

  std::int8_t input_zero = 0;
  std::int8_t hidden_zero = 0;
  std::int8_t output_zero = 0;
  int cell_integer_bits = 4;                    ///< 0 to 6.
  std::optional<std::int16_t> cell_clip;        ///< The most steps that the cell state may lie from 0.
  std::optional<std::int16_t> projection_clip;  ///< The most steps that a projected output may lie from output_zero.
};

/// x is int8 [B, I], the outputs are int8 [B, O], and the cell states are int16 [B, U].
QREF_API Status quantized_lstm(const Input& x, const Input& previous_output, const Input& previous_cell,
                               const QuantizedLstm& layer, const Output& output, const Output& cell,
                               const Options& options = {}) noexcept;

}  // namespace qref::kernels
