// The inner loops that are compiled once for each instruction set. They work on raw memory, and know no operator.
#pragma once

#include <cstddef>
#include <cstdint>

#include "ops/tuned/twin.h"

namespace qref::tuned {

/// No vector has more 32-bit lanes. An array that is "padded" may be read or written this far past its end.
inline constexpr Dim kPadding = 16;

constexpr Dim divide_up(Dim a, Dim b) { return (a + b - 1) / b; }
constexpr Dim round_up(Dim a, Dim b) { return divide_up(a, b) * b; }

/// A row-major matrix, or part of one.
template <class T>
struct Rows {
  T* data;
  Dim stride;

  T* operator[](Dim row) const { return data + row * stride; }
};

template <class T>
Rows(T*, Dim) -> Rows<T>;

struct Extent {
  Dim rows;
  Dim columns;
};

/// sums[r, c] = offsets[c] + sum over k of u[r, k] * (b[k, c] - b_zeros[c]) modulo 2^32, where u = a ^ flip.
/// b is in panels of Target::integer_panel columns, each of them [depth / group][column][group], filled up with zeros.
struct IntegerProduct {
  Rows<const std::uint8_t> a;
  std::uint8_t flip;
  const std::int8_t* b;
  const std::int32_t* b_zeros;  ///< Null if all are 0.
  const std::int32_t* offsets;
  Rows<std::int32_t> sums;
  Extent extent;  ///< Whole panels.
  Dim depth;
  std::int16_t* scratch;  ///< For kMostStripRows rows of round_up(depth, 4).
};
inline constexpr Dim kMostStripRows = 12;

/// sums[r, c] += a[r, k] * b[k, c], for each k in turn. b is in panels of [depth][Target::float_panel].
struct FloatProduct {
  Rows<const double> a;
  const void* b;
  Rows<double> sums;
  Extent extent;  ///< Whole panels.
  Dim depth;
  /// b is float32 and not binary64, and a holds float32 values. Each product is then exact, and so may be fused.
  bool narrow;
};

/// One row of windows that each stay within a channel: out[p, c] combines taps[t][p * step + c] over t.
/// Every array is padded.
template <class T, class Sum>
struct WindowRow {
  const T* const* taps;
  Dim tap_count;
  Dim step;
  Rows<const T> weights;  ///< [t, c]. With none, the result is the maximum, and not the weighted sum.
  const Sum* bias;
  Rows<Sum> out;
  Extent extent;
};

/// Whole numbers, in float32 for its fast multiply-add. Each partial sum must be below kWholeFloatLimit in magnitude.
using IntegerWindowRow = WindowRow<float, std::int32_t>;
using FloatWindowRow = WindowRow<double, double>;
inline constexpr std::int32_t kWholeFloatLimit = 1 << 22;

/// The last step of a requantization: add `zero`, clamp, and keep the low `bytes` bytes.
struct Narrowing {
  std::int32_t zero;
  std::int32_t low;
  std::int32_t high;
  int bytes;
};

/// With v = (x - input_zero) << left and t = (v * multiplier + (twice ? 2^30 : 0)) >> 31, the value is t / 2^(right +
/// 1) rounded to nearest: ties go away from zero if `twice`, and otherwise up. The arrays are padded.
struct FixedScaling {
  const std::int32_t* multiplier;  ///< Not negative.
  const std::int32_t* left;
  const std::int32_t* right;
  const std::int32_t* twice;  ///< All bits set, or none.
  bool per_column;            ///< If not, each array repeats one value.
  bool only_right;            ///< input_zero and every `left` are 0, and so `twice` does not vary.
  std::int32_t input_zero;
  Narrowing narrowing;
};

/// The value is x * scale or x / scale in float32, rounded to nearest. A NaN gives `low`. `scale` is padded.
struct FloatScaling {
  const float* scale;
  bool per_column;
  bool divide;      ///< Only for a float32 x.
  bool ties_away;   ///< Otherwise they go to even.
  bool zero_first;  ///< The zero point is added in float32, before the rounding.
  Narrowing narrowing;
};

/// The value is x * scale in binary64, rounded with ties away from zero. `scale` is finite and padded.
struct WideScaling {
  const double* scale;
  bool per_column;
  Narrowing narrowing;
};

struct Target {
  const char* name;

  Dim integer_panel;
  Dim integer_group;
  void (*integer_product)(const IntegerProduct&);
  Dim float_panel;
  void (*float_product)(const FloatProduct&);

  /// out[i] = (x[i] ^ flip) - zero
  void (*center)(const std::uint8_t* x, Dim count, std::uint8_t flip, std::int32_t zero, float* out);
  void (*integer_windows)(const IntegerWindowRow&);
  void (*float_windows)(const FloatWindowRow&);

  /// False if some v is outside int32.
  bool (*rescale)(const FixedScaling&, Rows<const std::int32_t> x, Rows<std::byte> out, Extent);
  void (*quantize_sums)(const FloatScaling&, Rows<const std::int32_t> x, Rows<std::byte> out, Extent);
  void (*quantize_sums_wide)(const WideScaling&, Rows<const std::int32_t> x, Rows<std::byte> out, Extent);
  void (*quantize_floats)(const FloatScaling&, Rows<const float> x, Rows<std::byte> out, Extent);

  /// The plain functions, rounded to float32.
  void (*gelu)(const float* x, Dim count, float* out);
  void (*tanh)(const double* x, Dim count, float* out);

  /// out[i] = table[x[i]]
  void (*look_up)(const std::uint8_t* table, const std::uint8_t* x, Dim count, std::uint8_t* out);

  /// out[c, r] = x[r, c], for elements of 1, 2, 4 or 8 bytes. The strides are in bytes.
  void (*transpose)(Rows<const std::byte> x, Rows<std::byte> out, Extent of_x, Dim element_size);
};

/// For tests on a host without VNNI: the AVX2 target with the VNNI product, its one instruction emulated. Null on a
/// host without AVX2.
const Target* emulated_vnni_target();

/// The integer product of the portable target, on Eigen. It leaves b_zeros out.
inline constexpr Dim kPortablePanel = 16;
void portable_integer_product(const IntegerProduct& product);

}  // namespace qref::tuned
