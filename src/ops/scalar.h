// The functions of Binary on one pair of binary64 or 64-bit integer values, for every kernel that combines elements.
#pragma once

#include <cstdint>

#include "ops/elementwise.h"

namespace qref::ops {

/// Applies one function, for results of one type. `overflow` says what happens to an integer outside that type.
class Combiner {
 public:
  /// `shape` is the result's, for messages.
  Combiner(Binary::Function function, ElementType type, Overflow overflow, const Shape& shape);

  /// `position` is that of the result element, for messages. A float is not rounded.
  double operator()(double a, double b, Dim position) const;
  std::int64_t operator()(std::int64_t a, std::int64_t b, Dim position) const;
  std::uint64_t operator()(std::uint64_t a, std::uint64_t b, Dim position) const;

  /// Where a reduction starts: 0 for a sum, 1 for a product, the lowest value for a maximum, and so on.
  template <class T>
  T identity() const;

 private:
  template <class T>
  T on_integers(T a, T b, Dim position) const;

  Binary::Function function_;
  ElementType type_;
  Overflow overflow_;
  const Shape& shape_;
  std::int64_t low_;
  std::int64_t high_;
};

/// For shape rules: invalid unless the function is defined on `type`.
void check_defined(Binary::Function function, ElementType type);

}  // namespace qref::ops
