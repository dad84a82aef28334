#include "loaders/tosa/signature.h"

#include <algorithm>

#include "tensor/error.h"

namespace qref::tosa {
namespace {

using enum ElementType;

bool includes(Era era, Version version) {
  switch (era) {
    case Era::before_1_0: return version < Version::v1_0;
    case Era::from_1_0: return version >= Version::v1_0;
    case Era::draft: return version == Version::v1_1;
    default: return true;
  }
}

bool holds(TypeSet set, ElementType type, ElementType input) {
  return set == kAsInput ? type == input : (set & only(type)) != 0;
}

std::vector<std::string> names_in(TypeSet set) {
  std::vector<std::string> names;
  for (int bit = 0; (set >> bit) != 0; ++bit) {
    const auto type = static_cast<ElementType>(bit);
    if ((set & only(type)) != 0) names.emplace_back(type == kShapeType ? "shape" : to_string(type));
  }
  return names;
}

// Narrows the modes down by input, weight and output in turn, so that the message can say what would have served.
void check_modes(const Signature& signature, Version version, const Types& types) {
  TypeSet inputs = 0;
  TypeSet weights = 0;
  TypeSet outputs = 0;
  const auto resolved = [&](TypeSet set) { return set == kAsInput ? only(types.input) : set; };
  for (const Mode& mode : signature.modes) {
    if (!includes(mode.era, version)) continue;
    inputs |= mode.input;
    if (!holds(mode.input, types.input, undefined)) continue;
    weights |= resolved(mode.weight);
    if (types.weight != undefined && !holds(mode.weight, types.weight, types.input)) continue;
    outputs |= resolved(mode.output);
    if (!holds(mode.output, types.output, types.input)) continue;
    if (mode.era == Era::draft) unsupported("{} to {} is of the TOSA 1.1 draft, not of 1.0", types.input, types.output);
    return;
  }
  const char* name = to_string(version);
  require(weights != 0, "the input is {}, but TOSA {} allows {}", types.input, name, names_in(inputs));
  require(outputs != 0, "the second operand is {}, but with {} input TOSA {} allows {}", types.weight, types.input,
          name, names_in(weights));
  invalid("the output is {}, but with {} input TOSA {} allows {}", types.output, types.input, name, names_in(outputs));
}

ElementType expected_type(TypeOf role, const Types& types, ElementType found) {
  switch (role) {
    case TypeOf::input: return types.input;
    case TypeOf::weight: return types.weight;
    case TypeOf::output: return types.output;
    case TypeOf::condition: return boolean;
    case TypeOf::index: return int32;
    case TypeOf::shift: return int8;
    case TypeOf::shape: return kShapeType;
    default: return found;  // A multiplier's type depends on an attribute, so the lowering checks it.
  }
}

}  // namespace

const Signatures& all_signatures() {
  static const Signatures all = [] {
    Signatures signatures;
    for (const auto family : {conversion_operators, elementwise_operators, layout_operators, tensor_operators}) {
      for (Signature& signature : family()) signatures.push_back(std::move(signature));
    }
    return signatures;
  }();
  return all;
}

const Signature* find_signature(std::string_view name) {
  const Signatures& all = all_signatures();
  const auto found = std::find_if(all.begin(), all.end(), [&](const Signature& each) { return each.name == name; });
  return found == all.end() ? nullptr : &*found;
}

Types check_signature(const Signature& signature, Version version, const Declarations& inputs,
                      const Declarations& outputs) {
  std::vector<Operand> operands = signature.operands;
  if (signature.repeats && !inputs.empty()) operands.assign(inputs.size(), signature.operands[0]);
  if (version >= Version::v1_0)
    operands.insert(operands.end(), signature.parameters.begin(), signature.parameters.end());
  if (inputs.size() != operands.size()) {
    std::vector<std::string> names;
    names.reserve(operands.size());
    for (const Operand& operand : operands) names.emplace_back(operand.name);
    invalid("it has {} inputs, expected {} ({})", inputs.size(), operands.size(), names);
  }
  require(std::ssize(outputs) == signature.output_count, "it has {} outputs, expected {}", outputs.size(),
          signature.output_count);

  Types types{.output = outputs[0]->type};
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (operands[i].type == TypeOf::input && types.input == undefined) types.input = inputs[i]->type;
    if (operands[i].type == TypeOf::weight && types.weight == undefined) types.weight = inputs[i]->type;
  }
  if (operands.empty()) types.input = types.output;
  check_modes(signature, version, types);
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const ElementType expected = expected_type(operands[i].type, types, inputs[i]->type);
    require(inputs[i]->type == expected, "{} (\"{}\") is {}, expected {}", operands[i].name, inputs[i]->name,
            inputs[i]->type, expected == kShapeType ? "a shape" : to_string(expected));
  }
  return types;
}

}  // namespace qref::tosa
