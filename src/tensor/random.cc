#include "tensor/random.h"

#include <algorithm>

#include "tensor/elements.h"

namespace qref {

std::uint64_t Random::next() {
  std::uint64_t z = state_ += 0x9e3779b97f4a7c15;
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
  z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
  return z ^ (z >> 31);
}

std::int64_t Random::between(std::int64_t low, std::int64_t high) {
  const std::uint64_t count = static_cast<std::uint64_t>(high) - static_cast<std::uint64_t>(low) + 1;
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(low) + (count == 0 ? next() : next() % count));
}

double Random::fraction() { return static_cast<double>(next() >> 11) * 0x1p-53; }

Tensor Random::tensor(const Spec& spec) {
  const Dim size = element_count(spec.shape);
  if (is_float(spec.type)) {
    std::vector<double> values(size);
    for (double& value : values) value = spec.type == ElementType::float8e8m0 ? 1 - fraction() : 2 * fraction() - 1;
    return tensor_of_floats(spec.type, spec.shape, values);
  }
  const Dim low = std::max<Dim>(lowest(spec.type), INT16_MIN);
  const Dim high = std::min<Dim>(highest(spec.type), low + UINT16_MAX);
  Dims values(size);
  for (Dim& value : values) value = between(low, high);
  return tensor_of_integers(spec.type, spec.shape, values);
}

}  // namespace qref
