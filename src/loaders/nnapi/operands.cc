#include "loaders/nnapi/operands.h"

#include <cmath>

#include "loaders/nnapi/codes.h"
#include "quant/rounding.h"
#include "tensor/elements.h"
#include "tensor/error.h"

namespace qref::nnapi {
namespace {

bool is_scale(float scale) { return scale > 0 && std::isfinite(scale); }

Quantization per_channel_quantization(const Operand& operand, const std::string& who) {
  require(operand.channel_dim < operand.dimensions.size(), "{} has channel_dim {}, but rank {}", who,
          operand.channel_dim, operand.dimensions.size());
  const std::size_t channels = operand.dimensions[operand.channel_dim];
  require(channels > 0, "{} must declare its extent along channel_dim {}", who, operand.channel_dim);
  require(operand.channel_scales.size() == channels, "{} has {} channel scales, expected {}: one for each channel", who,
          operand.channel_scales.size(), channels);
  for (const float scale : operand.channel_scales) {
    require(is_scale(scale), "{} has a channel scale of {}, expected a positive number", who, scale);
  }
  return {.scales = operand.channel_scales, .axis = operand.channel_dim};
}

std::optional<Quantization> quantization(const Operand& operand, const std::string& who) {
  const TypeFacts& type = facts(operand.type);
  if (type.kind == TypeFacts::asymmetric) {
    require(fits(operand.zero_point, type.element), "{} has zero point {}, expected one in [{}, {}]", who,
            operand.zero_point, lowest(type.element), highest(type.element));
  } else {
    require(operand.zero_point == 0, "{} has zero point {}, expected 0", who, operand.zero_point);
  }
  if (type.is_quantized() || (operand.type == OperandType::TENSOR_INT32 && operand.scale != 0)) {
    require(is_scale(operand.scale), "{} has scale {}, expected a positive number", who, operand.scale);
    return Quantization{.scales = {operand.scale}, .zero_point = operand.zero_point};
  }
  require(operand.scale == 0, "{} has scale {}, expected 0", who, operand.scale);
  if (type.kind == TypeFacts::per_channel) return per_channel_quantization(operand, who);
  return std::nullopt;
}

Tensor value_of(const Operand& operand, const TensorInfo& info, const std::string& who, const Limits& limits) {
  require(is_fully_known(info.shape), "{} has a value, so it must declare its rank and every extent", who);
  const Spec spec{info.type, info.shape.value_or(Shape{})};
  const Dim size = packed_size(spec.type, spec.shape);
  require(std::ssize(operand.data) == size, "{} has {} bytes of data, expected {} for {}", who, operand.data.size(),
          size, spec);
  check_limits(spec, limits);
  return unpack(spec.type, spec.shape, {reinterpret_cast<const char*>(operand.data.data()), operand.data.size()});
}

SourceTensor source_tensor(const Operand& operand, std::size_t index, const Limits& limits) {
  const TypeFacts& type = facts(operand.type);
  const std::string who = text("operand {} ({}, {})", index, type.name, name_of(operand.lifetime));
  require((operand.type == OperandType::SUBGRAPH) == (operand.lifetime == Lifetime::SUBGRAPH),
          "{}: the type SUBGRAPH and the lifetime SUBGRAPH go only with each other", who);
  require(type.kind != TypeFacts::scalar || operand.dimensions.empty(), "{} is a scalar, but has dimensions", who);
  if (std::ssize(operand.dimensions) > limits.rank) {
    past_limit(Limit::rank, "{} has rank {}, past the limit of {}", who, operand.dimensions.size(), limits.rank);
  }
  SourceTensor tensor{.info = {.name = text("operand{}", index),
                               .type = type.element,
                               .shape = declared_shape(operand),
                               .quantization = quantization(operand, who)},
                      .place = operand.place,
                      .omissible = operand.lifetime == Lifetime::SUBGRAPH_INPUT};
  tensor.info.has_default = operand.lifetime == Lifetime::SUBGRAPH_INPUT && !operand.data.empty();
  if (tensor.info.has_default || operand.lifetime == Lifetime::CONSTANT_COPY ||
      operand.lifetime == Lifetime::CONSTANT_REFERENCE) {
    tensor.value = value_of(operand, tensor.info, who, limits);
  }
  return tensor;
}

// The list must hold each operand of this lifetime once, and no other. They are named by their positions in it.
void name_listed(const Subgraph& subgraph, const std::vector<std::uint32_t>& list, Lifetime lifetime,
                 std::string_view role, std::vector<SourceTensor>& tensors) {
  std::vector<bool> listed(tensors.size());
  for (std::size_t position = 0; position < list.size(); ++position) {
    const std::uint32_t index = list[position];
    require(index < tensors.size(), "{}_indexes names operand {}, but there are only {}", role, index, tensors.size());
    at_place(tensors[index].place, [&] {
      require(subgraph.operands[index].lifetime == lifetime, "operand {} is in {}_indexes, but is {}, expected {}",
              index, role, name_of(subgraph.operands[index].lifetime), name_of(lifetime));
      require(!listed[index], "operand {} is in {}_indexes twice", index, role);
    });
    listed[index] = true;
    tensors[index].info.name = text("{}{}", role, position);
  }
  for (std::size_t index = 0; index < tensors.size(); ++index) {
    if (listed[index] || subgraph.operands[index].lifetime != lifetime) continue;
    fail(Verdict::invalid, text("operand {} is {}, but is not in {}_indexes", index, name_of(lifetime), role),
         tensors[index].place);
  }
}

}  // namespace

std::optional<Shape> declared_shape(const Operand& operand) {
  if (operand.dimensions.empty() && facts(operand.type).kind != TypeFacts::scalar) return std::nullopt;
  Shape shape;
  for (const Dim extent : operand.dimensions) shape.push_back(extent == 0 ? kUnknownExtent : extent);
  return shape;
}

std::vector<SourceTensor> source_tensors(const Subgraph& subgraph, const Limits& limits) {
  std::vector<SourceTensor> tensors;
  for (const Operand& operand : subgraph.operands) {
    tensors.push_back(at_place(operand.place, [&] { return source_tensor(operand, tensors.size(), limits); }));
  }
  name_listed(subgraph, subgraph.input_indexes, Lifetime::SUBGRAPH_INPUT, "input", tensors);
  name_listed(subgraph, subgraph.output_indexes, Lifetime::SUBGRAPH_OUTPUT, "output", tensors);
  return tensors;
}

}  // namespace qref::nnapi
