// Fixed-point arithmetic and curves, with the bits of gemmlowp, by which NNAPI is defined.
//
// A w-bit number with k integer bits stands for raw / 2^(w - 1 - k). Every curve gives a result with no integer bits,
// in which the largest raw value stands for 1.
#pragma once

#include <cstdint>

#include "qref/rounding.h"

namespace qref::fixed_point {

/// The curves take 0 <= integer_bits <= kMaxIntegerBits.
inline constexpr int kMaxIntegerBits = 6;

/// a * b / 2^(w - 1), rounded to nearest with ties up. Only lowest * lowest saturates.
std::int16_t multiply(std::int16_t a, std::int16_t b);
std::int32_t multiply(std::int32_t a, std::int32_t b);

/// e^x, for x <= 0.
std::int16_t exp(std::int16_t x, int integer_bits);
std::int32_t exp(std::int32_t x, int integer_bits);

/// 1 / (1 + e^-x). The lowest int32, which has no negative, is taken as its neighbour, here and in tanh().
std::int16_t sigmoid(std::int16_t x, int integer_bits);
std::int32_t sigmoid(std::int32_t x, int integer_bits);

std::int16_t tanh(std::int16_t x, int integer_bits);
std::int32_t tanh(std::int32_t x, int integer_bits);

/// 1 / (1 + x), for x >= 0 with no integer bits.
std::int32_t one_over_one_plus(std::int32_t x);

/// ln x, with 5 integer bits, for x >= 1 with 12. It matches TFLite's log_x_for_x_greater_than_or_equal_to_1.
std::int32_t log(std::int32_t x);

/// 1 / sqrt(x) for a whole number x, with a shift of 31 to 43. Any x <= 1 gives the largest factor below 1.
Multiplier inverse_sqrt(std::int32_t x);

}  // namespace qref::fixed_point
