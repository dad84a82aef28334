// Elementary functions to float32. A binary64 estimate decides the result, unless a rounding boundary lies within its
// error; then the plain function does. So it does not matter whether a target's MulAdd is fused.

/// Bounds the relative error of each estimate, which is below 2^-37, with room for that of the plain tanh.
constexpr double kEstimateError = 0x1p-36;

/// Minimax fits, lowest power first. (2^f - 1) / f on [-1/2, 1/2], to a relative 2^-37.7:
constexpr double kExp2Terms[] = {0.6931471805568707,     0.2402265069649118,    0.05550410906064157,
                                 0.009618128942020493,   0.0013333478737393876, 0.00015403629886826737,
                                 1.5303634547551665e-05, 1.3215434497463454e-06};

/// Phi(-t) exp(t^2 / 2) on [0, 15], where Phi is the normal distribution function, as a quotient, to 2^-39.6:
constexpr double kTailNumerator[] = {0.500000000000579,     0.5723113903717608,   0.3218016470180176,
                                     0.10890743032462392,   0.023159584022449005, 0.002940961601314307,
                                     0.00017728786620840525};
constexpr double kTailDenominator[] = {1.0,
                                       1.9425073416913485,
                                       1.693499908327261,
                                       0.8637401630930667,
                                       0.2803662682555229,
                                       0.05849668927854081,
                                       0.007371902159419414,
                                       0.00044439472150879984};

template <int kCount>
HWY_INLINE Doubles polynomial(const double (&terms)[kCount], Doubles x) {
  Doubles sum = hn::Set(kDoubles, terms[kCount - 1]);
  unrolled<kCount - 1>([&](int i) QREF_INLINE { sum = hn::MulAdd(sum, x, hn::Set(kDoubles, terms[kCount - 2 - i])); });
  return sum;
}

/// exp(x * factor) = power * (1 + excess), where power is a power of two.
struct Exponential {
  Doubles power;
  Doubles excess;
};

HWY_INLINE Exponential exponential(Doubles x, double factor) {
  const Doubles to_base_two = hn::Set(kDoubles, factor * std::numbers::log2e);
  const Doubles magic = hn::Set(kDoubles, 0x1.8p52 + 1023);  // Leaves a biased exponent in the low bits.
  const Doubles whole = hn::MulAdd(x, to_base_two, magic);
  const Doubles f = hn::MulSub(x, to_base_two, whole - magic);
  const auto bits = hn::ShiftLeft<52>(hn::BitCast(hn::ScalableTag<std::uint64_t>(), whole));
  return {hn::BitCast(kDoubles, bits), f * polynomial(kExp2Terms, f)};
}

/// out[i] = plain(x[i]), which has the sign of x[i]. Its magnitude is near second(x, first(x)) if x is finite. The two
/// halves run as separate loops, each short enough for the processor to overlap several turns of it.
template <class In, class First, class Second>
HWY_INLINE void round_estimates(const In* x, Dim count, float* out, const First& first, const Second& second,
                                float (*plain)(In)) {
  const hn::Rebind<float, decltype(kDoubles)> narrow;
  constexpr Dim kBlock = 256;
  HWY_ALIGN double wide[kBlock];
  HWY_ALIGN double halfway[kBlock];
  for (; count >= kDoubleLanes;) {
    const Dim block = std::min(kBlock, count / kDoubleLanes * kDoubleLanes);
    for (Dim i = 0; i < block; i += kDoubleLanes) {
      Doubles v;
      if constexpr (std::is_same_v<In, float>) {
        v = hn::PromoteTo(kDoubles, hn::LoadU(narrow, x + i));
      } else {
        v = hn::LoadU(kDoubles, x + i);
      }
      hn::Store(v, kDoubles, wide + i);
      hn::Store(first(v), kDoubles, halfway + i);
    }
    for (Dim i = 0; i < block; i += kDoubleLanes) {
      const Doubles v = hn::Load(kDoubles, wide + i);
      hn::Store(second(v, hn::Load(kDoubles, halfway + i)), kDoubles, halfway + i);
    }
    for (Dim i = 0; i < block; i += kDoubleLanes) {
      const Doubles v = hn::Load(kDoubles, wide + i);
      const Doubles y = hn::CopySign(hn::Load(kDoubles, halfway + i), v);
      const auto inner = hn::DemoteTo(narrow, y * hn::Set(kDoubles, 1 - kEstimateError));
      const auto outer = hn::DemoteTo(narrow, hn::MulAdd(y, hn::Set(kDoubles, 1 + kEstimateError), v - v));  // Or NaN.
      hn::StoreU(inner, narrow, out + i);
      if (HWY_UNLIKELY(!hn::AllTrue(narrow, inner == outer)))
        std::transform(x + i, x + i + kDoubleLanes, out + i, plain);
    }
    x += block;
    out += block;
    count -= block;
  }
  std::transform(x, x + count, out, plain);
}

/// gelu(x) = max(x, 0) - t Phi(-t), where t = |x|. From t = 15 on, the second term is too small to show.
void gelu_floats(const float* x, Dim count, float* out) {
  const auto magnitude = [](Doubles v) QREF_INLINE { return hn::Min(hn::Abs(v), hn::Set(kDoubles, 15)); };
  const auto tail = [&](Doubles v) QREF_INLINE {
    const Doubles t = magnitude(v);
    return t * polynomial(kTailNumerator, t) / polynomial(kTailDenominator, t);
  };
  const auto estimate = [&](Doubles v, Doubles scaled_tail) QREF_INLINE {
    const Doubles t = magnitude(v);
    const auto [power, excess] = exponential(t * t, -0.5);
    return hn::NegMulAdd(hn::MulAdd(power, excess, power), scaled_tail, hn::Max(v, hn::Zero(kDoubles)));
  };
  round_estimates<float>(x, count, out, tail, estimate,
                         [](float v) { return static_cast<float>(gelu(v, ElementType::float32)); });
}

/// tanh(t) = -m / (2 + m), where m = exp(-2t) - 1. From t = 20 on it is 1.
void tanh_floats(const double* x, Dim count, float* out) {
  const auto minus_one = [](Doubles v) QREF_INLINE {
    const auto [power, excess] = exponential(hn::Min(hn::Abs(v), hn::Set(kDoubles, 20)), -2);
    return hn::MulAdd(power, excess, power - hn::Set(kDoubles, 1));
  };
  const auto estimate = [](Doubles, Doubles m) QREF_INLINE { return m / (hn::Set(kDoubles, 2) + m); };
  round_estimates<double>(x, count, out, minus_one, estimate, [](double v) {
    return static_cast<float>(round_to(ElementType::float32, elementary::tanh(v)));
  });
}
