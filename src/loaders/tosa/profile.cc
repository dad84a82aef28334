#include "loaders/tosa/profile.h"

#include <algorithm>

#include "loaders/tosa/level.h"
#include "tensor/error.h"
#include "tensor/words.h"

namespace qref::tosa {
namespace {

using enum ElementType;

constexpr std::string_view kNames[] = {"int", "fp", "int16", "int4", "bf16", "fp8e4m3", "fp8e5m2", "fft", "variable",
                                       "controlflow", "dynamic", "doubleround", "inexactround",
                                       // The 1.1 draft.
                                       "argmin", "int64", "shape", "mx-common", "mx-fp4e2m1", "mx-fp6e2m3",
                                       "mx-fp6e3m2", "mx-fp8e4m3", "mx-fp8e5m2", "mx-int8", "mxfp-conv"};

constexpr TypeSet plain_or_scaled(ElementType element) { return only(element) | in_blocks(only(element)); }

constexpr std::pair<TypeSet, std::string_view> kExtensionOfTypes[] = {
    {kInt4, "int4"},
    {kInt48, "int16"},
    {kBf16, "bf16"},
    {only(float8e4m3fn), "fp8e4m3"},
    {only(float8e5m2), "fp8e5m2"},
    {kScaled | only(float8e8m0), "mx-common"},
    {plain_or_scaled(float4e2m1), "mx-fp4e2m1"},
    {plain_or_scaled(float6e2m3), "mx-fp6e2m3"},
    {plain_or_scaled(float6e3m2), "mx-fp6e3m2"},
    {plain_or_scaled(mxint8), "mx-int8"},
    {in_blocks(only(float8e4m3fn)), "mx-fp8e4m3"},
    {in_blocks(only(float8e5m2)), "mx-fp8e5m2"},
};

bool is_among(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

// The floating-point profile has a little integer arithmetic too, for indices and counters.
bool is_in_both_profiles(std::string_view name, const Types& types, Version version) {
  const TypeSet data = only(types.input) | only(types.output);
  if ((data & ~(kBool | kShape | kInt64 | only(undefined))) == 0) return true;
  if (name == "MUL") return types.input.element == int32;
  if (name == "CAST" || name.starts_with("ARG")) return (data & kInt64) != 0;
  if (version == Version::v1_1 && (name == "SCATTER" || name.find("GATHER") != std::string_view::npos)) return true;
  return is_among(name, {"ADD", "SUB", "INTDIV", "LOGICAL_LEFT_SHIFT", "LOGICAL_RIGHT_SHIFT", "CONST", "IDENTITY"});
}

// An extension of a type belongs to one profile, and so stands for it.
Needs needs_of_types(std::string_view name, const Types& types, Version version) {
  const TypeSet used = only(types.input) | only(types.weight) | only(types.output);
  Needs needs;
  for (const auto& [set, extension] : kExtensionOfTypes) {
    if ((used & set) != 0) needs.insert(extension);
  }
  const bool is_int16_operator = name.find("POOL2D") != std::string_view::npos ||
                                 is_among(name, {"ARGMAX", "ARGMIN", "CLAMP", "TABLE", "CONCAT", "RESIZE"});
  if (types.input.element == int16 && is_int16_operator && types.output.element != int64) needs.insert("int16");
  if (name.ends_with("FFT2D")) needs.insert("fft");
  if (needs.empty() && (used & kFloats) != 0) needs.insert("fp");
  if (needs.empty() && !is_in_both_profiles(name, types, version)) needs.insert("int");
  if ((used & kInt64) != 0) needs.insert("int64");
  return needs;
}

}  // namespace

Needs needs_of(const FileOperator& op, const Types& types, Version version) {
  const std::string& name = op.info.type;
  Needs needs = needs_of_types(name, types, version);
  if (name == "DIM" || (name.ends_with("_SHAPE") && name != "CONST_SHAPE")) needs.insert("shape");
  if (name == "ARGMIN") needs.insert("argmin");
  if (name == "CONV2D_BLOCK_SCALED") needs.insert("mxfp-conv");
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
    // A float8 constant may be the elements of a pair.
    if (operation.type == "CONST" && need.starts_with("fp8") && chosen_.contains(text("mx-{}", need))) continue;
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
