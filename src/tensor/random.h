// Seeded values that are the same on every host.
#pragma once

#include <cstdint>

#include "qref/tensor.h"
#include "tensor/shape.h"

namespace qref {

/// SplitMix64.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  std::uint64_t next();

  /// From low to high, both included.
  std::int64_t between(std::int64_t low, std::int64_t high);

  /// In [0, 1).
  double fraction();

  /// Floats lie in [-1, 1]. Integers span their type, but no more than 16 bits, so that sums and products of a few fit.
  Tensor tensor(const Spec& spec);

 private:
  std::uint64_t state_;
};

}  // namespace qref
