// Seeded graphs that run on the plain kernels and on every target, which must agree.
#pragma once

#include <functional>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "graph/expressions.h"
#include "support/helpers.h"

namespace qref::test {

class Trial {
 public:
  explicit Trial(std::uint64_t seed) : random_(seed), builder_(Limits{}) {}

  /// From `low` to `high`, both included.
  Dim between(Dim low, Dim high);
  bool one_in(Dim n) { return between(1, n) == 1; }

  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }

  /// An eighth of the elements are at one end of the range.
  Tensor some_integers(ElementType type, const Shape& shape, Dim low, Dim high);
  Tensor some_integers(ElementType type, const Shape& shape);

  /// Within `reach` of 0. With `special`, a few are zeros of either sign, infinities, NaNs and subnormals.
  Tensor some_floats(ElementType type, const Shape& shape, double reach, bool special = false);

  Value input(const Tensor& tensor);
  Value constant(const Tensor& tensor) { return builder_.constant(tensor); }
  Value either(const Tensor& tensor) { return tensor && one_in(3) ? input(tensor) : constant(tensor); }

  /// Fails the test unless every target, on one thread and on three, gives the plain kernels' bits or their message.
  /// Gives the steps that ran, as "Transpose Conv+Rescale (Cast)", where those in brackets were plain; or the verdict.
  std::string compare(const Values& outputs);

 private:
  std::mt19937_64 random_;
  Builder builder_;
  std::vector<Tensor> inputs_;
};

/// What compare() gives for each of `count` seeded graphs that `build` makes.
std::multiset<std::string> trials(int count, const std::function<Values(Trial&)>& build);

}  // namespace qref::test
