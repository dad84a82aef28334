#include "ops/accumulator.h"

#include <algorithm>

#include "tensor/error.h"

namespace qref::ops {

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

std::int64_t IntegerAccumulator::finish(std::int64_t position, const Shape& shape) {
  unpaired_.reset();
  const std::int64_t sum = std::exchange(sum_, 0);
  const std::optional<std::int64_t> overflow = std::exchange(first_overflow_, std::nullopt);
  if (accumulation_ == Accumulation::every_sum_fits && overflow) {
    unpredictable("the accumulator of element {} reaches {}, outside {}", coordinates(position, shape), *overflow,
                  type_);
  }
  if (accumulation_ == Accumulation::total_fits && (sum < low_ || sum > high_)) {
    unpredictable("the accumulator of element {} comes to {}, outside {}", coordinates(position, shape), sum, type_);
  }
  return sum;  // Storing it keeps the low bits.
}

}  // namespace qref::ops
