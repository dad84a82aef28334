// The float type that a device is taken to compute an operation in.
#pragma once

#include "qref/tensor.h"

namespace qref::allowance {

/// Floats of 16 bits or more. Narrower ones are quantized values, which a device is held to as it is to integers.
bool is_real(ElementType type);

class Precision {
 public:
  /// `type` is real.
  explicit Precision(ElementType type);

  ElementType type() const { return type_; }
  bool is_narrow() const { return epsilon_ > wide_epsilon(); }

  /// The distance from 1 to the next number.
  double epsilon() const { return epsilon_; }

  /// That of float32 or float64. Devices take the inner steps of a 16-bit operation in float32.
  double wide_epsilon() const { return type_ == ElementType::float64 ? epsilon_ : 0x1p-23; }

  /// The unit in the last place of a number of this size.
  double ulp(double x) const;

  bool is_subnormal(double x) const;

  /// Whether x is one of the type's numbers. For float64, which holds every x, whether x has bits to spare.
  bool holds(double x) const;

  /// How many units in the last place any operation that rounds may be off by.
  int slack() const { return is_narrow() ? 2 : 4; }

 private:
  ElementType type_;
  double epsilon_;
  double least_normal_;
  double largest_;
};

}  // namespace qref::allowance
