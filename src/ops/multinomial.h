// Seeded sampling.
#pragma once

#include <array>
#include <cstdint>

#include "ops/operator.h"

namespace qref::ops {

/// Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011): four random words for each counter and key.
std::array<std::uint32_t, 4> philox(std::array<std::uint32_t, 4> counter, std::array<std::uint32_t, 2> key);

/// (logits [B, classes], seeds [2]) -> int32 [B, samples]: classes drawn with the weights exp(logit - the row's
/// largest). A logit that is not finite has no weight, and a row with no weight is unpredictable.
///
/// The key is seeds[0] and the counter's upper half seeds[1], each as 64 bits. The lower half counts from 0. Each
/// draw, in row-major order, takes two words: u = (20 low bits of the first, then the second) / 2^52. It gives the
/// first class at which the running sum of weights exceeds u * total.
struct Multinomial {
  static constexpr Traits kTraits{.name = "Multinomial"};
  Dim samples = 1;

  Specs infer(InputSpecs in) const;
  static constexpr auto work = linear_work;
  void run(Inputs in, Outputs out) const;
};

}  // namespace qref::ops
