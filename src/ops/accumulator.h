// The running sum of a convolution or matrix product.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "tensor/element_type.h"

namespace qref::ops {

/// How an integer sum is held in its type.
enum class Accumulation {
  total_fits,      ///< Unpredictable unless the finished sum fits. A partial sum need not: wrapping would undo it.
  every_sum_fits,  ///< Unpredictable unless each partial sum fits.
  wraps,           ///< Modulo the type's range.
  saturates,       ///< Each partial sum is clamped to the type's range.
  /// Wraps. But first each two consecutive products of the stored operands, before zero points are subtracted, are
  /// added and clamped to int16, as x86's pmaddubsw does. A convolution's padding takes part, with the zero point's
  /// value.
  saturates_pairs,
};

/// The end of the message for a sum that leaves its type: whether the bias is the cause, and the switch that wraps.
/// `products` is the sum without the bias, and `products_fit` says whether that alone would have been accepted.
std::string explain_overflow(std::int64_t products, bool products_fit, std::int64_t bias);

/// Sums products in 64 bits, and holds the sum to `type` as `accumulation` says.
class IntegerAccumulator {
 public:
  IntegerAccumulator(ElementType type, Accumulation accumulation)
      : type_(type), accumulation_(accumulation), low_(lowest(type)), high_(highest(type)) {}

  /// Adds (a - a_zero) * (b - b_zero). Only 64-bit operands can leave 64 bits, and the formats that have them wrap.
  void add_product(std::int64_t a, std::int64_t a_zero, std::int64_t b, std::int64_t b_zero) {
    add(wrapping_product(a - a_zero, b - b_zero));
    if (accumulation_ == Accumulation::saturates_pairs) pair_up(wrapping_product(a, b));
  }

  void add(std::int64_t term) {
    sum_ = static_cast<std::int64_t>(static_cast<std::uint64_t>(sum_) + static_cast<std::uint64_t>(term));
    if (sum_ < low_ || sum_ > high_) overflow();
  }

  /// Adds the bias and gives the result. A message calls it element `position` of a tensor of this shape.
  /// The next sum starts from 0.
  std::int64_t finish(std::int64_t bias, std::int64_t position, const Shape& shape);

 private:
  static std::int64_t wrapping_product(std::int64_t a, std::int64_t b) {
    return static_cast<std::int64_t>(static_cast<std::uint64_t>(a) * static_cast<std::uint64_t>(b));
  }
  void overflow();
  void pair_up(std::int64_t product);

  ElementType type_;
  Accumulation accumulation_;
  std::int64_t low_;
  std::int64_t high_;
  std::int64_t sum_ = 0;
  std::optional<std::int64_t> first_overflow_;
  std::optional<std::int64_t> unpaired_;
};

/// The same calls for a binary64 sum.
class FloatAccumulator {
 public:
  void add_product(double a, double a_zero, double b, double b_zero) { sum_ += (a - a_zero) * (b - b_zero); }
  double finish(double bias, std::int64_t /*position*/, const Shape& /*shape*/) {
    return std::exchange(sum_, 0.0) + bias;
  }

 private:
  double sum_ = 0;
};

}  // namespace qref::ops
