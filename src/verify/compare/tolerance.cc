#include "verify/compare/tolerance.h"

#include <algorithm>
#include <set>
#include <utility>

#include "api/model_contents.h"
#include "tensor/element_type.h"

namespace qref {
namespace {

bool has_float16(const Program& program, std::set<const Program*>& seen) {
  if (!seen.insert(&program).second) return false;
  const auto is_float16 = [](const SourceTensor& tensor) { return tensor.info.type == ElementType::float16; };
  return std::ranges::any_of(program.tensors, is_float16) ||
         std::ranges::any_of(program.operations, [&](const Operation& operation) {
           return std::ranges::any_of(operation.subprograms,
                                      [&](const auto& inner) { return has_float16(*inner, seen); });
         });
}

}  // namespace

// These two follow checkResults() in Android's TestHarness.cpp.
Tolerance Tolerance::nnapi(ElementType type) noexcept {
  if (type == ElementType::float16) return {.absolute = 5 * 0x1p-10, .relative = 5 * 0x1p-10};
  if (is_float(type)) return {.absolute = 1e-5, .relative = 5 * 0x1p-23};
  return type == ElementType::boolean ? Tolerance() : Tolerance{.steps = 1};
}

Tolerance Tolerance::nnapi_relaxed(ElementType type) noexcept {
  return nnapi(type == ElementType::float32 ? ElementType::float16 : type);
}

// This follows assert_similar_outputs() in onnx.backend.test.runner.
Tolerance Tolerance::onnx(ElementType type) noexcept {
  if (!is_float(type)) return {};
  return {.absolute = 1e-7, .relative = type == ElementType::bfloat16 ? 0x1p-6 : 1e-3};
}

Tolerance for_type(const Tolerance& tolerance, ElementType type) {
  Tolerance limits = tolerance;
  if (tolerance.preset == nullptr) return limits;
  const Tolerance preset = std::exchange(limits.preset, nullptr)(type);
  if (!limits.steps) limits.steps = preset.steps;
  if (!limits.ulp) limits.ulp = preset.ulp;
  if (!limits.absolute) limits.absolute = preset.absolute;
  if (!limits.relative) limits.relative = preset.relative;
  return limits;
}

std::optional<Tolerance> for_model(std::optional<Tolerance> chosen, const Model& model) {
  if (!chosen || chosen->preset != Tolerance::nnapi) return chosen;
  std::set<const Program*> seen;
  if (model.contents().loaded.is_relaxed || has_float16(model.contents().program(), seen))
    chosen->preset = Tolerance::nnapi_relaxed;
  return chosen;
}

bool limits_elements(const std::optional<Tolerance>& chosen, ElementType type) {
  if (!chosen) return false;
  const bool is_for_all = chosen->preset != nullptr || chosen->absolute || chosen->relative || chosen->allowance;
  const bool says_more = chosen->steps || chosen->ulp || chosen->bias || chosen->float_noise ||
                         chosen->mismatch_share != 0 || chosen->different_share != 1;
  return is_for_all || (is_float(type) ? chosen->ulp : chosen->steps) || !says_more;
}

Tolerance overridden(Tolerance usual, const std::optional<Tolerance>& chosen, ElementType type) {
  if (!chosen) return usual;
  if (limits_elements(chosen, type)) return *chosen;
  usual.mismatch_share = chosen->mismatch_share;
  usual.bias = chosen->bias;
  usual.float_noise = chosen->float_noise;
  // "At most 1 step, on at most 0.01%" speaks of integers. It must not fail every float tensor for its last bits.
  if (!is_float(type) || !chosen->steps) usual.different_share = chosen->different_share;
  return usual;
}

}  // namespace qref
