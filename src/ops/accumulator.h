// The running sum of a convolution or matrix product.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include "tensor/element_type.h"

namespace qref::ops {

/// How an integer sum is held in its type.
enum class Accumulation {
  total_fits,      ///< Unpredictable unless the finished sum fits. Two's complement forgives an overflow on the way.
  every_sum_fits,  ///< Unpredictable unless each partial sum fits.
  wraps,           ///< Modulo the type's range.
};

class IntegerAccumulator {
 public:
  IntegerAccumulator(ElementType type, Accumulation accumulation)
      : type_(type), accumulation_(accumulation), low_(lowest(type)), high_(highest(type)) {}

  /// Only 64-bit operands can leave 64 bits, and the formats that have them wrap.
  void add_product(std::int64_t a, std::int64_t b) {
    add(static_cast<std::int64_t>(static_cast<std::uint64_t>(a) * static_cast<std::uint64_t>(b)));
  }

  void add(std::int64_t term) {
    sum_ = static_cast<std::int64_t>(static_cast<std::uint64_t>(sum_) + static_cast<std::uint64_t>(term));
    if ((sum_ < low_ || sum_ > high_) && !first_overflow_) first_overflow_ = sum_;
  }

  /// The result, which is element `position` of a tensor of this shape. The next sum starts from 0.
  std::int64_t finish(std::int64_t position, const Shape& shape);

 private:
  ElementType type_;
  Accumulation accumulation_;
  std::int64_t low_;
  std::int64_t high_;
  std::int64_t sum_ = 0;
  std::optional<std::int64_t> first_overflow_;
};

/// The same calls for a binary64 sum.
class FloatAccumulator {
 public:
  void add_product(double a, double b) { sum_ += a * b; }
  void add(double term) { sum_ += term; }
  double finish(std::int64_t /*position*/, const Shape& /*shape*/) { return std::exchange(sum_, 0.0); }

 private:
  double sum_ = 0;
};

}  // namespace qref::ops
