#include "loaders/webnn/call.h"

#include <algorithm>
#include <bit>

#include "graph/expressions.h"
#include "tensor/elements.h"
#include "tensor/error.h"

namespace qref::webnn {

using enum ElementType;

Types floats() { return {float32, float16}; }
Types signed_numbers() { return {float32, float16, int8, int32, int64}; }
Types wide_numbers() { return {float32, float16, int32, uint32, int64, uint64}; }

Call::Call(Lowering& lowering, const Field& fields, Values inputs, ImageLayout layout)
    : lowering_(lowering), fields_(fields), inputs_(std::move(inputs)), layout_(layout) {}

Value Call::input(std::string_view name) const {
  const Field* const wanted = &fields_[name];
  return inputs_.at(
      std::count_if(fields_.parts.data(), wanted, [](const Field& field) { return field.role == Role::input; }));
}

Value Call::input(std::string_view name, const Types& types) const {
  const Value x = input(name);
  if (!x || types.empty() || std::ranges::count(types, x.type()) != 0) return x;
  std::vector<std::string> names;
  for (const ElementType type : types) names.emplace_back(to_string(type));
  invalid("{} has type {}, expected {}{}", name, x.type(), names.size() > 1 ? "one of " : "", names);
}

Value Call::input(std::string_view name, ElementType type, const Shape& shape) const {
  const Value x = input(name, {type});
  if (x) require(x.shape() == shape, "{} has shape {}, expected {}", name, x.shape(), shape);
  return x;
}

Value Call::input_of_rank(std::string_view name, Dim rank, const Types& types) const {
  const Value x = input(name, types);
  require(x.rank() == rank, "{} has shape {}, expected rank {}", name, x.shape(), rank);
  return x;
}

Spec Call::output(Dim index) const {
  const TensorInfo& declared = lowering_.declared_output(index);
  return {declared.type, declared.shape.value_or(Shape{})};
}

void Call::check_output_shape(const Shape& inferred) const {
  require(output().shape == inferred, "output has shape {}, expected {}", output().shape, inferred);
}

Dim Call::axis(Dim rank) const {
  const Dim index = fields_["axis"].integer();
  require(index < rank, "axis is {}, expected one below the rank, {}", index, rank);
  return index;
}

Dims Call::axes(std::string_view name, Dim rank) const {
  const Dims list = fields_[name].integers();
  for (const Dim index : list) {
    require(index < rank, "{} is {}, expected axes below the rank, {}", name, list, rank);
    require(std::ranges::count(list, index) == 1, "{} is {}, expected no axis twice", name, list);
  }
  return list;
}

Dims Call::per_axis(std::string_view name, Dim rank) const {
  const Dims list = fields_[name].integers();
  require(std::ssize(list) == rank, "{} is {}, expected {} entries: one for each axis", name, list, rank);
  return list;
}

Value Call::number(const Field& field, ElementType type) const {
  const Field& given = field.alternative();
  Tensor exact;
  if (given.name == "floating_point") {
    exact = tensor_of_floats(float64, {}, {given.real()});
  } else if (given.name == "signed_integer") {
    exact = tensor_of_integers(int64, {}, {given.integer()});
  } else {
    exact = tensor_of_integers(uint64, {}, {std::bit_cast<std::int64_t>(std::get<std::uint64_t>(given.scalar))});
  }
  return cast(lowering_.constant(exact), type, Overflow::saturate);
}

}  // namespace qref::webnn
