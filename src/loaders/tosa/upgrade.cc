// The attributes of 0.70 and 0.80, restated as those of 1.0.
#include <algorithm>

#include "loaders/tosa/source.h"
#include "quant/rounding.h"
#include "tensor/elements.h"
#include "tensor/error.h"

namespace qref::tosa {
namespace {

using enum ElementType;

constexpr std::pair<std::string_view, std::string_view> kNewNames[] = {
    {"accum_dtype", "acc_type"},   {"new_shape", "shape"},        {"then_branch", "then_graph"},
    {"else_branch", "else_graph"}, {"cond_branch", "cond_graph"}, {"body_branch", "body_graph"},
};

// A value that the file gives twice, as an int32 and as a float32, packed as one element of `type`.
std::string element(const Attributes& attributes, const std::string& stem, ElementType type) {
  if (is_float(type)) {
    const std::string& bytes = attributes.at(stem + "_fp").text;
    require(bytes.size() >= 4, "{}_fp has {} bytes, but a float32 needs 4", stem, bytes.size());
    return pack(tensor_of_floats(type, {}, widen<double>(unpack(float32, {}, bytes))));
  }
  Dim value = attributes.at(stem + "_int").numbers.at(0);
  if (type == boolean) value = value != 0 ? 1 : 0;
  // Converters write a bound beyond the type's range to mean none.
  if (stem == "min") value = std::max(value, lowest(type));
  if (stem == "max") value = std::min(value, highest(type));
  require(fits(value, type), "{}_int is {}, outside {}", stem, value, type);
  return pack(tensor_of_integers(type, {}, {value}));
}

void upgrade_rescale(Attributes& attributes, Version version, ElementType input, ElementType output) {
  const bool twice = attributes.at("double_round").numbers.at(0) != 0;
  attributes.fields.push_back({.name = "rounding_mode", .text = twice ? "DOUBLE_ROUND" : "SINGLE_ROUND"});
  if (version != Version::v0_70) return;
  for (Field& field : attributes.fields) {
    if (!field.name.ends_with("_unsigned")) continue;
    const bool is_unsigned = !is_signed_integer(field.name == "input_unsigned" ? input : output);
    require(is_unsigned || field.numbers[0] == 0, "TOSA 0.70 has no {}: the tensor's type says so", field.name);
    field.numbers = {is_unsigned ? 1 : 0};
  }
}

}  // namespace

void upgrade(FileOperator& op, Version version, ElementType input, ElementType output) {
  Attributes& attributes = op.attributes;
  for (Field& field : attributes.fields) {
    for (const auto& [old_name, new_name] : kNewNames) {
      if (field.name == old_name) field.name = new_name;
    }
  }
  if (op.info.type == "RESCALE") upgrade_rescale(attributes, version, input, output);
  if (op.info.type == "PAD") attributes.fields.push_back({"pad_const", {}, element(attributes, "pad_const", input)});
  if (op.info.type == "CLAMP") {
    attributes.fields.push_back({"min_val", {}, element(attributes, "min", input)});
    attributes.fields.push_back({"max_val", {}, element(attributes, "max", input)});
  }
}

}  // namespace qref::tosa
