#include "loaders/onnx/quantized/qlinear.h"

#include "graph/expressions.h"
#include "loaders/onnx/operators/parameters.h"
#include "ops/quantize.h"
#include "recipes/requantize.h"
#include "tensor/element_type.h"
#include "tensor/error.h"

namespace qref::onnx {
namespace {

Value zero_point(const Lowering& op, Dim at, ElementType type) {
  const Value given = op.optional_input(at);
  return given ? given : scalar(op.input(0), type, 0);
}

}  // namespace

Quantized quantized_input(const Lowering& op, Dim at) {
  const Value stored = op.input(at);
  return {stored, cast(op.input(at + 1), ElementType::float32), zero_point(op, at + 2, stored.type())};
}

Encoding output_encoding(const Lowering& op, Dim at, ElementType type) {
  return {as_scalar("the output's scale", cast(op.input(at), ElementType::float32)),
          as_scalar("the output's zero point", zero_point(op, at + 1, type))};
}

Quantized per_tensor(std::string_view name, const Quantized& x) {
  return {x.stored, as_scalar(text("the scale of {}", name), x.scale),
          as_scalar(text("the zero point of {}", name), x.zero)};
}

Value dequantized(const Quantized& x) { return emit(ops::Dequantize{}, {x.stored, x.scale, x.zero}); }

Value quantized(Lowering& op, Value real, const Encoding& to, std::string_view prefix) {
  return quantize(op, {.type = to.zero.type()}, real, to.scale, to.zero, prefix);
}

Encoding dynamic_encoding(Value x) {
  const Value all = reshape(x, {x.size()});
  const Value zero = scalar_like(x, 0);
  const auto extreme = [&](ops::Binary::Function which) {
    return binary(which, reshape(reduce(which, all, {0}), {}), zero);
  };
  const Value low = extreme(ops::Binary::minimum);
  const Value high = extreme(ops::Binary::maximum);
  const Value scale = select(compare(ops::Compare::equal, high, low), scalar_like(x, 1), (high - low) / 255);
  return {scale, emit(ops::Quantize{.type = ElementType::uint8}, {-low, scale, {}})};
}

Value requantized(Lowering& op, Value sum, Value first, Value second, const Encoding& to) {
  const Builder& builder = op.builder();
  const bool fixed = builder.is_constant(first) && builder.is_constant(second) && builder.is_constant(to.scale) &&
                     builder.is_constant(to.zero);
  if (!fixed || is_float(sum.type()) || is_float(to.zero.type())) {
    return rescale(op, ops::Quantize{.type = to.zero.type()}, sum, first * second / to.scale, to.zero);
  }
  Requantization how{.method = Requantization::float32,
                     .derivation = Derivation::float32,
                     .ratio_shape = broadcast_shapes(first.shape(), second.shape()),
                     .type = to.zero.type(),
                     .output_zero = known_integer(to.zero)};
  const std::vector<double> firsts = known_floats(broadcast(first, how.ratio_shape));
  const std::vector<double> seconds = known_floats(broadcast(second, how.ratio_shape));
  const double divisor = known_float(to.scale);
  for (std::size_t i = 0; i < firsts.size(); ++i) how.ratios.push_back({firsts[i], seconds[i], divisor});
  return requantize(op, how, sum);
}

}  // namespace qref::onnx
