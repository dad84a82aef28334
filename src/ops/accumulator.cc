#include "ops/accumulator.h"

#include <algorithm>

#include "tensor/error.h"

namespace qref::ops {

std::string explain_overflow(std::int64_t products, bool products_fit, std::int64_t bias) {
  const std::string cause = products_fit
                                ? text("The bias, {}, causes it: the products sum to {}, which fits", bias, products)
                                : "No bias causes it: the products alone overflow";
  return text(". {}. Most runtimes wrap around, and --arithmetic accumulator=wrap gives their result", cause);
}

void IntegerAccumulator::overflow() {
  if (!first_overflow_) first_overflow_ = sum_;
  if (accumulation_ == Accumulation::saturates) sum_ = std::clamp(sum_, low_, high_);
}

// The exact products are in the sum already, so only what the clamp takes off is added.
void IntegerAccumulator::pair_up(std::int64_t product) {
  product = static_cast<std::int32_t>(product);  // The instruction has 8-bit operands.
  if (!unpaired_) {
    unpaired_ = product;
    return;
  }
  const std::int64_t pair = *std::exchange(unpaired_, std::nullopt) + product;
  add(std::clamp<std::int64_t>(pair, INT16_MIN, INT16_MAX) - pair);
}

std::int64_t IntegerAccumulator::finish(std::int64_t bias, std::int64_t position, const Shape& shape) {
  const std::int64_t products = sum_;
  const bool every_partial_sum_fits = !first_overflow_;
  add(bias);
  const auto fits = [&](std::int64_t value) { return low_ <= value && value <= high_; };
  if (accumulation_ == Accumulation::every_sum_fits && first_overflow_) {
    unpredictable("the accumulator of element {} reaches {}, outside {}{}", coordinates(position, shape),
                  *first_overflow_, type_, explain_overflow(products, every_partial_sum_fits, bias));
  }
  if (accumulation_ == Accumulation::total_fits && !fits(sum_)) {
    unpredictable("the accumulator of element {} comes to {}, outside {}{}", coordinates(position, shape), sum_, type_,
                  explain_overflow(products, fits(products), bias));
  }
  unpaired_.reset();
  first_overflow_.reset();
  return std::exchange(sum_, 0);  // A sum that is to wrap does so when narrow() stores its low bits.
}

}  // namespace qref::ops
