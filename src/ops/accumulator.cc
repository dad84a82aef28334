#include "ops/accumulator.h"

#include "tensor/error.h"

namespace qref::ops {

std::int64_t IntegerAccumulator::finish(std::int64_t position, const Shape& shape) {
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
