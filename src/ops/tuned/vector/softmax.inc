// Softmax of a row of float32, from estimates of its exponentials.

constexpr Dim kPowerStep = kTogether * kDoubleLanes;
static_assert(2 * kPowerStep <= kSoftmaxPadding);

/// A power below exp(-200), and so below 2^-288, is too small to show in its own result, so it is held there.
constexpr double kLeastExponent = -200;

struct SoftmaxRow {
  const float* x;
  Dim count;
  double beta;
  double largest;
};

/// Calls use(first, d) with the plain kernel's exponents from `first` on. Past the row's end they are the least.
template <class Use>
HWY_INLINE void for_exponents(const SoftmaxRow row, const Use& use) {
  const Dim whole = row.count / kPowerStep * kPowerStep;
  float rest[kPowerStep];
  if (whole < row.count) std::fill(std::copy(row.x + whole, row.x + row.count, rest), rest + kPowerStep, -HUGE_VALF);
  for (Dim first = 0; first < row.count; first += kPowerStep) {
    const float* const from = first < whole ? row.x + first : rest;
    Batch d{};
    unrolled<kTogether>([&](int i) QREF_INLINE {
      const Doubles exact = all(row.beta) * (load_doubles(from + i * kDoubleLanes) - all(row.largest));
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
      d.vectors[i] =
          hn::Max(all(kLeastExponent), exact);  // The instruction gives its second operand if either is a NaN.
#else
      d.vectors[i] = hn::IfThenElse(exact < all(kLeastExponent), all(kLeastExponent), exact);
#endif
    });
    use(first, d);
  }
}

/// The plain kernel's sum lies between `low` and `high`, and each of its powers within a relative `error` of the
/// estimate, with 2^-50 to spare.
struct PowerBounds {
  double low;
  double high;
  double error;
};

/// Each power is within 2^-42 of the plain kernel's. A sum of n positive terms, in any order, adds n 2^-53 to that, and
/// so does the plain one. The two loops are apart because a processor overlaps short rounds better than long ones.
HWY_INLINE PowerBounds rough_powers(const SoftmaxRow& row, double* powers) {
  double* const fractions = powers + round_up(row.count, kPowerStep);
  for_exponents(row, [&](Dim first, const Batch& d) QREF_INLINE {
    const Reduced parts = reduced(d, 1);
    store_batch(parts.power, powers + first);
    store_batch(parts.fraction, fractions + first);
  });
  Batch totals = each([]() QREF_INLINE { return all(0); });  // On NEON, {} would leave them undefined.
  for (Dim first = 0, count = row.count; first < count; first += kPowerStep) {
    const Exponential e = exponential({load_batch(powers + first), load_batch(fractions + first)});
    const Batch power = each([](Doubles above, Doubles below) QREF_INLINE { return above / below; },
                             e.power * (e.even + e.odd), e.even - e.odd);
    store_batch(power, powers + first);
    totals = totals + power;
  }
  const Doubles sums = (totals.vectors[0] + totals.vectors[1]) + (totals.vectors[2] + totals.vectors[3]);
  const double sum = hn::GetLane(hn::SumOfLanes(kDoubles, sums));
  constexpr double kError = 0x1.1p-42;
  const double of_sum = kError + 0x1.1p-52 * static_cast<double>(row.count);
  return {sum * (1 - of_sum), sum * (1 + of_sum), kError};
}

/// That bound grows with the row. This one need not: it adds up, in the plain kernel's order, a number below each power
/// and one above it. Rounding keeps their order at each step.
///
/// With d = n log(2) + r, the first part of log(2) is so short that r is exact but for one rounding, and |r| < 0.35.
/// Fourteen terms of the series leave 2^-57. Horner's rule rounds twice at each step, and each step passes on at most
/// 0.42 of the error before it, which comes to under 4 * 2^-53. The plain power is within 2 * 2^-53 of the true one.
HWY_NOINLINE PowerBounds close_powers(const SoftmaxRow& row, double* powers) {
  constexpr double kError = 0x1p-49;
  static constexpr double kSeries[] = {
      1,          1,           1.0 / 2,      1.0 / 6,       1.0 / 24,       1.0 / 120,       1.0 / 720,
      1.0 / 5040, 1.0 / 40320, 1.0 / 362880, 1.0 / 3628800, 1.0 / 39916800, 1.0 / 479001600, 1.0 / 6227020800};
  double low = 0;
  double high = 0;
  const auto add = [&](double power) QREF_INLINE {
    low += power * (1 - kError) - 0x1p-288;
    high += power * (1 + kError);
  };
  for_exponents(row, [&](Dim first, const Batch& d) QREF_INLINE {
    const Doubles magic = all(0x1.8p52 + 1023);
    const Batch whole = each([&](Doubles v) QREF_INLINE { return hn::MulAdd(v, all(std::numbers::log2e), magic); }, d);
    const auto to_rest = [&](Doubles v, Doubles biased) QREF_INLINE {
      const Doubles n = biased - magic;
      return hn::NegMulAdd(n, all(0x1.a39ef35793c76p-33), hn::NegMulAdd(n, all(0x1.62e42feep-1), v));
    };
    const auto to_power = [](Doubles biased) QREF_INLINE {
      return hn::BitCast(kDoubles, hn::ShiftLeft<52>(hn::BitCast(hn::ScalableTag<std::uint64_t>(), biased)));
    };
    store_batch(each(to_power, whole) * polynomial(kSeries, each(to_rest, d, whole)), powers + first);
    // The sums lag a step behind, so that they need not wait for the powers.
    if (first > 0) unrolled<kPowerStep>([&](int i) QREF_INLINE { add(powers[first - kPowerStep + i]); });
  });
  for (Dim i = round_up(row.count, kPowerStep) - kPowerStep; i < row.count; ++i) add(powers[i]);
  return {low, high, kError};
}

bool softmax_floats(const float* x, Dim count, double beta, bool logarithm, double* powers, float* out) {
  const double largest = largest_of(x, count);
  if (std::isinf(largest)) return false;
  const SoftmaxRow row{x, count, beta, largest};
  const auto [low, high, error] = count <= kLongestRoughSoftmax ? rough_powers(row, powers) : close_powers(row, powers);
  if (std::isnan(low)) return false;
  if (!logarithm) {
    return round_between(count, out, (1 - error) / high, (1 + error) / low,
                         [=](auto d, Dim i, double factor)
                             QREF_INLINE { return hn::LoadU(d, powers + i) * hn::Set(d, factor); });
  }
  // log(high) is at most log(low) + (high - low) / low, and each logarithm is within its last place.
  const double log_low = elementary::log(low);
  const double margin = 0x1p-50 * (1 + std::abs(log_low));
  return round_between(count, out, log_low - margin, log_low + (high - low) / low + margin,
                       [=](auto d, Dim i, double term) QREF_INLINE {
                         return hn::Set(d, beta) * (load_wide(d, x + i) - hn::Set(d, largest)) - hn::Set(d, term);
                       });
}
