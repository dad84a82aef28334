#include "loaders/tosa/profile.h"

#include <algorithm>

#include "loaders/common/words.h"
#include "loaders/tosa/level.h"
#include "tensor/error.h"

namespace qref::tosa {
namespace {

using enum ElementType;

constexpr std::string_view kNames[] = {"int",     "fp",          "int16",       "int4",     "bf16",
                                       "fp8e4m3", "fp8e5m2",     "fft",         "variable", "controlflow",
                                       "dynamic", "doubleround", "inexactround"};

constexpr std::pair<ElementType, std::string_view> kExtensionOfType[] = {
    {int4, "int4"}, {int48, "int16"}, {bfloat16, "bf16"}, {float8e4m3fn, "fp8e4m3"}, {float8e5m2, "fp8e5m2"}};

bool is_among(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

// The floating-point profile has a little integer arithmetic too, for indices and counters.
bool is_in_both_profiles(std::string_view name, const Types& types) {
  if (types.input == boolean && types.output == boolean) return true;
  if (name == "MUL") return types.input == int32;
  return is_among(
      name, {"ADD", "SUB", "INTDIV", "LOGICAL_LEFT_SHIFT", "LOGICAL_RIGHT_SHIFT", "CONST", "CONST_SHAPE", "IDENTITY"});
}

Needs needs_of_types(std::string_view name, const Types& types) {
  const TypeSet used = only(types.input) | only(types.weight) | only(types.output);
  Needs needs;
  for (const auto& [type, extension] : kExtensionOfType) {
    if ((used & only(type)) != 0) needs.insert(extension);
  }
  if (types.input == int16 &&
      is_among(name, {"ARGMAX", "AVG_POOL2D", "MAX_POOL2D", "CLAMP", "TABLE", "CONCAT", "RESIZE"})) {
    needs.insert("int16");
  }
  if (name.ends_with("FFT2D")) needs.insert("fft");
  if (!needs.empty()) return needs;
  if ((used & kFloats) != 0) return {"fp"};
  return is_in_both_profiles(name, types) ? Needs{} : Needs{"int"};
}

}  // namespace

Needs needs_of(const FileOperator& op, const Types& types) {
  Needs needs = needs_of_types(op.info.type, types);
  if (const Field* rounding = op.attributes.find("rounding_mode")) {
    if (rounding->text == "DOUBLE_ROUND") needs.insert("doubleround");
    if (rounding->text == "INEXACT_ROUND") needs.insert("inexactround");
  }
  return needs;
}

ProfileCheck::ProfileCheck(std::string_view choice, Version version) : choice_(choice) {
  if (choice.empty()) return;
  for (std::size_t start = 0; start <= choice.size();) {
    const std::size_t end = std::min(choice.find_first_of("+,", start), choice.size());
    std::string word = lower_case(choice.substr(start, end - start));
    if (word.starts_with("pro-") || word.starts_with("ext-")) word.erase(0, 4);
    const auto* known = std::find(std::begin(kNames), std::end(kNames), word);
    if (known == std::end(kNames)) {
      usage_error("there is no TOSA profile or extension \"{}\"; the names are {}", word,
                  std::vector<std::string>(std::begin(kNames), std::end(kNames)));
    }
    chosen_.insert(*known);
    start = end + 1;
  }
  if (!chosen_.contains("int") && !chosen_.contains("fp"))
    usage_error("\"{}\" names no profile: add INT or FP", choice);
  if (version < Version::v1_0) chosen_.clear();
}

void ProfileCheck::add(const OperationInfo& operation, const std::string& block, const Needs& needs) {
  if (chosen_.empty()) return;
  std::string missing;
  for (const std::string_view need : needs) {
    if (!chosen_.contains(need)) missing += text("{}{}", missing.empty() ? "" : "+", need);
  }
  if (missing.empty()) return;
  outside_.push_back(text("operation {} ({}){} needs {}", operation.index, operation.type,
                          block == "main" ? "" : text(" of block \"{}\"", block), missing));
}

void ProfileCheck::finish() const {
  require(outside_.empty(), "the graph is outside the profile {}: {}", choice_, outside_);
}

}  // namespace qref::tosa
