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

const Description& format_arithmetic() {
  using enum SiteKind;
  static const Description description{{
      {{}, {.scaling = Scaling::float32, .rounding = Rounding::half_even, .derivation = Derivation::float32}},
      {{{add}}, {.addition = Addition::multiply_add}},
      {{{add, multiply, average_pool}}, {.zero_first = true}},
  }};
  return description;
}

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

Value quantized(Lowering& op, SiteKind kind, Value real, const Encoding& to) {
  return quantize(op, {kind, to.type()}, {to.type()}, real, to.scale, to.zero);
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

}  // namespace qref::onnx
