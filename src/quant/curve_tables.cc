#include "quant/curve_tables.h"

#include <algorithm>
#include <cmath>

#include "quant/elementary.h"

namespace qref {
namespace {

// Where the function overflows, an entry is inf - inf. x86 and Arm both turn that NaN into 0.
template <class Float>
std::int16_t saturated(Float entry) {
  return std::isnan(entry) ? 0 : static_cast<std::int16_t>(std::clamp<Float>(entry, INT16_MIN, INT16_MAX));
}

/// 65536 / (1 + e^(-i / 24)), moved by half of the interpolation's error at i + 1/2.
const std::array<std::int32_t, 256>& logistic_table() {
  static const auto table = [] {
    const auto sigma = [](double i) { return 65536 * elementary::sigmoid(i / 24); };
    std::array<std::int32_t, 256> entries{};
    for (int i = 0; i < 255; ++i) {
      const double error = sigma(i + 0.5) - (sigma(i) + sigma(i + 1)) / 2;
      entries[i] = static_cast<std::int32_t>(std::round(sigma(i) + error / 2));
    }
    entries[255] = 65535;
    return entries;
  }();
  return table;
}

/// The table at |u| / 2^bits, with `bits` more fraction bits than its entries have.
std::int64_t logistic_of_magnitude(std::int64_t u, int bits, std::int64_t past_the_end) {
  const auto& table = logistic_table();
  const std::int64_t i = std::abs(u) >> bits;
  const std::int64_t fraction = std::abs(u) - (i << bits);
  return i >= 255 ? past_the_end : (table[i] << bits) + fraction * (table[i + 1] - table[i]);
}

}  // namespace

template <class Float>
InterpolationTable interpolation_table(const std::function<Float(Float)>& f, TableUnits<Float> input,
                                       TableUnits<Float> output) {
  const auto real = [](TableUnits<Float> units, std::int32_t stored) {
    return units.scale * static_cast<Float>(stored - units.zero);
  };
  const Float low = real(input, INT16_MIN);
  const Float high = real(input, INT16_MAX);
  const Float step = (high - low) / 512;
  const Float steps_per_unit = 65536 / (real(output, INT16_MAX) - real(output, INT16_MIN));
  const auto in_steps = [&](Float v) { return f(v) * steps_per_unit; };

  InterpolationTable table{};
  for (int i = 0; i < 512; ++i) {
    const Float v = low + static_cast<Float>(i) * step;
    const Float next = low + static_cast<Float>(i + 1) * step;
    const Float sample = std::round(in_steps(v));
    const Float interpolated_middle = std::round((in_steps(next) + sample) / 2);
    const Float middle = std::round(in_steps(v + step / 2));
    table[i] = saturated(sample - std::round((interpolated_middle - middle) / 2));
  }
  table[512] = saturated(std::round(in_steps(high)));
  return table;
}

template InterpolationTable interpolation_table(const std::function<float(float)>&, TableUnits<float>,
                                                TableUnits<float>);
template InterpolationTable interpolation_table(const std::function<double(double)>&, TableUnits<double>,
                                                TableUnits<double>);

std::int16_t interpolate(const InterpolationTable& table, std::int16_t x) {
  const int j = 256 + (x >> 7);
  const auto slope = static_cast<std::int16_t>(table[j + 1] - table[j]);
  return static_cast<std::int16_t>(table[j] + ((slope * (x & 127) + 64) >> 7));
}

// logistic(-v) = 1 - logistic(v), and 1 is 2^25.
std::int16_t table_logistic(std::int64_t u) {
  const std::int64_t r = logistic_of_magnitude(u, 9, 32767 << 10);
  return static_cast<std::int16_t>((u >= 0 ? r + 512 : (1 << 25) - r + 511) >> 10);
}

// tanh(v) = 2 logistic(2 v) - 1, and a logistic of 1/2 is 2^23.
std::int16_t table_tanh(std::int64_t u) {
  const std::int64_t r = logistic_of_magnitude(u, 8, 65535 << 8);
  return static_cast<std::int16_t>((u >= 0 ? r - (1 << 23) + 128 : (1 << 23) - r + 127) >> 8);
}

}  // namespace qref
