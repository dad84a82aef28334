#include "loaders/onnx/graph/signature.h"

#include <algorithm>
#include <charconv>

#include "tensor/element_type.h"
#include "tensor/error.h"
#include "tensor/words.h"

namespace qref::onnx {
namespace {

constexpr std::string_view kTypeGroups =
    "floats=float16|float32|float64 "
    "signed=int8|int16|int32|int64 "
    "unsigned=uint8|uint16|uint32|uint64 "
    "integers=signed|unsigned "
    "numbers=floats|integers "
    "bytes=int8|uint8 "
    "wide=int32|int64|uint32|uint64 "
    "index=int32|int64 "
    "float8=float8e4m3fn|float8e4m3fnuz|float8e5m2|float8e5m2fnuz "
    "float6=float6e2m3|float6e3m2 "
    "narrow=float8@19|int4@21|uint4@21|float4e2m1@23|float8e8m0@24|int2@25|uint2@25 "
    "basic=numbers|bool "
    "common=basic|bfloat16@13 "
    "any=common|narrow";

using Halves = std::pair<std::string_view, std::string_view>;

// What comes before and after the first separator.
Halves cut(std::string_view words, std::string_view separator) {
  const std::size_t at = words.find(separator);
  if (at == std::string_view::npos) return {words, {}};
  return {words.substr(0, at), words.substr(at + separator.size())};
}

bool strip_suffix(std::string_view& word, char suffix) {
  if (!word.ends_with(suffix)) return false;
  word.remove_suffix(1);
  return true;
}

// The right side of `name=...` in a list of such definitions, or nothing.
std::string_view definition_of(std::string_view name, std::string_view definitions) {
  for (const std::string_view definition : split_words(definitions)) {
    if (const auto [left, right] = cut(definition, "="); left == name) return right;
  }
  return {};
}

std::vector<std::string> choices_in(std::string_view choices, Dim opset) {
  std::vector<std::string> names;
  for (const std::string_view spelling : split_words(choices, '|')) {
    if (const Versioned choice(spelling); choice.exists_in(opset)) names.emplace_back(choice.name);
  }
  return names;
}

void add_types(std::string_view choices, Dim opset, ElementTypes& types) {
  for (const std::string& name : choices_in(choices, opset)) {
    if (const std::string_view group = definition_of(name, kTypeGroups); !group.empty()) {
      add_types(group, opset, types);
      continue;
    }
    const ElementType type = element_type_named(name);
    if (type == ElementType::undefined) internal_error("a signature names the unknown type {}", name);
    if (std::ranges::count(types, type) == 0) types.push_back(type);
  }
}

std::vector<Signature::Operand> parse_operands(std::string_view words, std::string_view variables, Dim opset) {
  std::vector<Signature::Operand> operands;
  for (std::string_view word : split_words(words)) {
    Signature::Operand operand{.optional = strip_suffix(word, '?'), .variadic = strip_suffix(word, '*')};
    const auto [spelling, types] = cut(word, ":");
    const Versioned entry(spelling);
    if (!entry.exists_in(opset)) continue;
    operand.name = entry.name;
    const std::string_view of_variable = definition_of(types, variables);
    if (!of_variable.empty()) operand.variable = types;
    add_types(of_variable.empty() ? types : of_variable, opset, operand.types);
    operands.push_back(std::move(operand));
  }
  return operands;
}

void check_present(std::string_view side, const std::vector<Signature::Operand>& formal,
                   const std::vector<TensorId>& actual, Dim opset) {
  if (actual.size() > formal.size() && (formal.empty() || !formal.back().variadic)) {
    invalid("it has {} {}s, expected at most {} in opset {}", actual.size(), side, formal.size(), opset);
  }
  for (std::size_t i = 0; i < formal.size(); ++i) {
    // An omitted entry of a variadic operand is left to the lowering, which knows whether that is allowed.
    const bool present = i < actual.size() && (actual[i] != kOmitted || formal[i].variadic);
    require(present || formal[i].optional, "{} {} ({}) is required", side, i, formal[i].name);
  }
}

const Signature::Operand& operand_at(const std::vector<Signature::Operand>& formal, std::size_t position) {
  return formal.at(std::min(position, formal.size() - 1));
}

// The types that the operands seen so far give to the type variables.
class TypeBindings {
 public:
  explicit TypeBindings(Dim opset) : opset_(opset) {}

  void add(const Signature::Operand& operand, ElementType type) {
    if (type == ElementType::undefined) return;
    if (std::ranges::count(operand.types, type) == 0) {
      std::vector<std::string> names;
      for (const ElementType allowed : operand.types) names.emplace_back(to_string(allowed));
      invalid("{} has type {}, expected {}{} in opset {}", operand.name, type, names.size() > 1 ? "one of " : "", names,
              opset_);
    }
    if (operand.variable.empty()) return;
    const Binding& first = bound_.try_emplace(operand.variable, Binding{operand.name, type}).first->second;
    require(type == first.type, "{} has type {}, expected {} like {}", operand.name, type, first.type, first.operand);
  }

  ElementType implied(const Signature::Operand& operand) const {
    if (operand.types.size() == 1) return operand.types[0];
    const auto found = bound_.find(operand.variable);
    return found == bound_.end() ? ElementType::undefined : found->second.type;
  }

 private:
  struct Binding {
    std::string_view operand;
    ElementType type;
  };
  Dim opset_;
  std::map<std::string_view, Binding> bound_;
};

}  // namespace

Versioned::Versioned(std::string_view spelling) {
  const auto [word, range] = cut(spelling, "@");
  const auto [from, to] = cut(range, "-");
  name = word;
  std::from_chars(from.data(), from.data() + from.size(), first);
  std::from_chars(to.data(), to.data() + to.size(), last);
}

std::string Versioned::opsets() const {
  return last > kNewestOpset ? text("opsets from {}", first) : text("opsets {} to {}", first, last);
}

Signature::Signature(const OperatorRow& row, Dim opset) : opset_(opset) {
  const auto [before, after] = cut(row.operands, "->");
  inputs_ = parse_operands(before, row.types, opset);
  outputs_ = parse_operands(after, row.types, opset);
  for (std::string_view word : split_words(row.attributes)) {
    const bool required = strip_suffix(word, '!');
    const auto [spelling, kind] = cut(word, ":");
    const Versioned entry(spelling);
    if (!entry.exists_in(opset)) continue;
    if (kind.find('|') == std::string_view::npos) {
      attributes_.push_back({entry.name, kind, {}, required});
    } else {
      attributes_.push_back({entry.name, "string", choices_in(kind, opset), required});
    }
  }
}

void Signature::check_operands(const std::vector<TensorId>& inputs, const std::vector<TensorId>& outputs) const {
  check_present("input", inputs_, inputs, opset_);
  check_present("output", outputs_, outputs, opset_);
}

void Signature::check_attributes(const Attributes& attributes) const {
  for (const auto& [name, attribute] : attributes) {
    if (name.starts_with("__")) continue;  // ONNX reserves these for tools' own notes.
    const auto rule = std::ranges::find(attributes_, name, &AttributeRule::name);
    require(rule != attributes_.end(), "the operator has no attribute {} in opset {}", name, opset_);
    require(attribute->kind == rule->kind, "attribute {} has type {}, expected {}", name, attribute->kind, rule->kind);
    if (!rule->choices.empty() && std::ranges::count(rule->choices, attribute->strings.at(0)) == 0) {
      invalid("{} is \"{}\", expected one of {} in opset {}", name, attribute->strings[0], rule->choices, opset_);
    }
  }
  for (const AttributeRule& rule : attributes_) {
    require(!rule.required || attributes.contains(rule.name), "attribute {} is required", rule.name);
  }
}

ElementTypes Signature::check_types(const ElementTypes& inputs, ElementTypes outputs) const {
  TypeBindings bindings(opset_);
  for (std::size_t i = 0; i < inputs.size(); ++i) bindings.add(operand_at(inputs_, i), inputs[i]);
  for (std::size_t i = 0; i < outputs.size(); ++i) bindings.add(operand_at(outputs_, i), outputs[i]);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i] == ElementType::undefined) outputs[i] = bindings.implied(operand_at(outputs_, i));
  }
  return outputs;
}

}  // namespace qref::onnx
