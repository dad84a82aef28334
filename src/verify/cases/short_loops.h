// A random trip count would make for long cases that show nothing more.
#pragma once

#include <algorithm>

#include "api/model_contents.h"
#include "tensor/boundary.h"

namespace qref {

/// generate(model), with a low limit on loop iterations, so that inputs which ask for more are refused and drawn again.
/// A model that needs more whatever its inputs are gets its own limit back.
template <class Generate>
auto preferring_short_loops(const Model& model, const Generate& generate) {
  constexpr Dim kShortLoop = 200;
  auto contents = std::make_shared<Model::Contents>(model.contents());
  contents->options.limits.loop_iterations = std::min(contents->options.limits.loop_iterations, kShortLoop);
  const Model brief(contents);
  auto result = guarded([&] { return generate(brief); });
  return result.status().verdict == Verdict::unsupported ? generate(model) : unwrap(std::move(result));
}

}  // namespace qref
