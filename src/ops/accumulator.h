// The running sum of a convolution or matrix product.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "tensor/element_type.h"

namespace qref::ops {

/// How an integer sum is held.
struct Accumulation {
  enum Rule {
    total_fits,        ///< Unpredictable unless the finished sum fits. A partial sum need not: wrapping would undo it.
    every_sum_fits,    ///< Unpredictable unless each partial sum fits.
    wraps,             ///< Modulo the range.
    saturates,         ///< Each partial sum is clamped to the range.
    saturates_at_end,  ///< Only the finished sum is.
  };
  Rule rule = total_fits;

  /// The range is that of a signed integer of this many bits, or if 0, of the result's type. A result that is wider
  /// than its type keeps the low bits.
  int bits = 0;

  /// Each two consecutive products of the stored operands, before zero points are subtracted, are added and clamped to
  /// int16, as x86's pmaddubsw does. A convolution's padding takes part, with the zero point's value.
  bool saturates_pairs = false;

  // The order of the terms, which matters only to what saturates on the way.
  bool bias_first = false;  ///< The sum starts from the bias, and does not end with it.
  bool by_channel = false;  ///< A convolution goes through the whole kernel for one input channel before the next.

  bool operator==(const Accumulation&) const = default;
};

/// The end of the message for a sum that leaves its type: whether the bias is the cause, and the switch that wraps.
/// `products` is the sum without the bias, and `products_fit` says whether that alone would have been accepted.
std::string explain_overflow(std::int64_t products, bool products_fit, std::int64_t bias);

/// Sums products in 64 bits, and holds the sum to `type` as `accumulation` says.
class IntegerAccumulator {
 public:
  IntegerAccumulator(ElementType type, const Accumulation& accumulation);

  /// Begins a sum that will be finished with this bias.
  void start(std::int64_t bias) {
    if (accumulation_.bias_first) add(bias);
  }

  /// Adds (a - a_zero) * (b - b_zero). Only 64-bit operands can leave 64 bits, and the formats that have them wrap.
  void add_product(std::int64_t a, std::int64_t a_zero, std::int64_t b, std::int64_t b_zero) {
    const std::int64_t term = wrapping_product(wrapping_difference(a, a_zero), wrapping_difference(b, b_zero));
    accumulation_.saturates_pairs ? pair_up(term, wrapping_product(a, b)) : add(term);
  }

  void add(std::int64_t term) {
    sum_ = wrapping_sum(sum_, term);
    if (sum_ < low_ || sum_ > high_) overflow();
  }

  /// Adds the bias, unless start() has, and gives the result. A message calls it element `position` of a tensor of this
  /// shape. The next sum starts from 0.
  std::int64_t finish(std::int64_t bias, std::int64_t position, const Shape& shape);

 private:
  static std::int64_t wrapping_sum(std::int64_t a, std::int64_t b) {
    return static_cast<std::int64_t>(static_cast<std::uint64_t>(a) + static_cast<std::uint64_t>(b));
  }
  static std::int64_t wrapping_difference(std::int64_t a, std::int64_t b) {
    return static_cast<std::int64_t>(static_cast<std::uint64_t>(a) - static_cast<std::uint64_t>(b));
  }
  static std::int64_t wrapping_product(std::int64_t a, std::int64_t b) {
    return static_cast<std::int64_t>(static_cast<std::uint64_t>(a) * static_cast<std::uint64_t>(b));
  }
  void overflow();
  void pair_up(std::int64_t term, std::int64_t stored_product);

  /// A term that waits for the other of its pair.
  struct Unpaired {
    std::int64_t term;
    std::int64_t stored_product;
  };

  ElementType type_;
  Accumulation accumulation_;
  std::int64_t low_;
  std::int64_t high_;
  std::int64_t sum_ = 0;
  std::optional<std::int64_t> first_overflow_;
  std::optional<Unpaired> unpaired_;
};

/// The same calls for a binary64 sum.
class FloatAccumulator {
 public:
  void start(double /*bias*/) {}
  void add_product(double a, double a_zero, double b, double b_zero) { sum_ += (a - a_zero) * (b - b_zero); }
  double finish(double bias, std::int64_t /*position*/, const Shape& /*shape*/) {
    return std::exchange(sum_, 0.0) + bias;
  }

 private:
  double sum_ = 0;
};

}  // namespace qref::ops
