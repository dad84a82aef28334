#include "loaders/nnapi/quantization.h"

#include "tensor/elements.h"

namespace qref::nnapi {

const Description& format_arithmetic() {
  using enum SiteKind;
  static const Description description{{
      {{}, {.scaling = Scaling::double_rounding, .derivation = Derivation::float32_product}},
      {{{add}}, {.derivation = Derivation::binary64, .addition = Addition::headroom}},
      {{{average_pool, recurrent}}, {.derivation = Derivation::float32}},
      {{.kinds = {activation}, .label = "positive"}, {.derivation = Derivation::float32}},
      {{{quantize}}, {.rounding = Rounding::half_away}},
  }};
  return description;
}

Encoding encoding_of(const Op& op, Key key) {
  if (!op.is_quantized(key)) return {};
  const Lowering& lowering = op.lowering();
  return {lowering.constant(tensor_of_floats(ElementType::float32, {}, {op.scale(key)})),
          lowering.constant(tensor_of_integers(op.element_type(key), {}, {op.zero_point(key)}))};
}

Quantized quantized_as(const Op& op, Key key, Value stored) {
  const Operand& operand = op.operand(key);
  if (operand.type != OperandType::TENSOR_QUANT8_SYMM_PER_CHANNEL) {
    const Encoding encoding = encoding_of(op, key);
    return {stored, encoding.scale, encoding.zero};
  }
  const std::vector<double> scales(operand.channel_scales.begin(), operand.channel_scales.end());
  const Shape shape = scales.size() == 1 ? Shape{} : Shape{std::ssize(scales)};
  return {stored, constant(stored, tensor_of_floats(ElementType::float32, shape, scales)), scalar_like(stored, 0)};
}

Quantized quantized_input(const Op& op, Key key) { return quantized_as(op, key, op.input(key)); }

Value activate(const Op& op, Value y) {
  const auto activation = static_cast<FusedActivation>(op.integer_from("activation", 0, 3));
  return activate(activation, y, encoding_of(op, Key::output(0)));
}

void check_output_spans_0_to_1(const Declaration& op) {
  op.require_quantization("y", 1.0F / 256, op.element_type("y") == ElementType::int8 ? -128 : 0);
}

void check_output_spans_minus_1_to_1(const Declaration& op) {
  op.require_quantization("y", 1.0F / 128, op.element_type("y") == ElementType::int8 ? 0 : 128);
}

}  // namespace qref::nnapi
