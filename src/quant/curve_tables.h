// TFLite's 16-bit curves, which interpolate between the entries of a table. docs/tflite.md has the formulas.
#pragma once

#include <array>
#include <cstdint>
#include <functional>

namespace qref {

/// A function's values at every 128th int16, from -32768 to 32768.
using InterpolationTable = std::array<std::int16_t, 513>;

/// real = scale * (stored - zero), for a 16-bit value.
template <class Float>
struct TableUnits {
  Float scale;
  std::int32_t zero = 0;
};

/// Each entry is moved by half of the error that interpolation would make in the middle of its interval. Every step is
/// in Float, which is float or double. The output's zero point is not added. It matches LUTPopulateInt16.
template <class Float>
InterpolationTable interpolation_table(const std::function<Float(Float)>& f, TableUnits<Float> input,
                                       TableUnits<Float> output);

/// table[j] + (table[j + 1] - table[j]) * (x mod 128) / 128, with ties up, where j = 256 + floor(x / 128).
/// The difference and the result wrap to 16 bits.
std::int16_t interpolate(const InterpolationTable& table, std::int16_t x);

// The logistic and tanh of u / 12288, in units of 2^-15, from one table of 256 values of the logistic.
std::int16_t table_logistic(std::int64_t u);
std::int16_t table_tanh(std::int64_t u);

}  // namespace qref
