// Elementary functions to float32. A binary64 estimate decides the result, unless a rounding boundary lies within its
// error; then the plain function does. So it does not matter whether a target's MulAdd is fused.

/// Bounds the relative error of each estimate, which is below 2^-39, with room for that of the plain tanh.
constexpr double kEstimateError = 0x1p-38;

// Two minimax quotients of polynomials, lowest power first.

/// tanh(f log(2) / 2) / f for |f| <= 1/2, in powers of f^2, to a relative 2^-43.
constexpr double kOddTerms[] = {2524.7388178064157, 28.873132854016234};
constexpr double kEvenTerms[] = {7284.8563439788195, 374.97951664304287, 1.0};

/// Phi(-t) exp(t^2 / 2) on [0, 15], where Phi is the normal distribution function, to a relative 2^-39.
constexpr double kTailNumerator[] = {1125.1258752646504, 1287.8447080304215, 724.1347195246677, 245.06913573334907,
                                     52.11489448798595,  6.617903991589312,  0.3989423312826064};
constexpr double kTailDenominator[] = {2250.251750526695, 4371.130546051914,  3810.8011332302167, 1943.6328140003864,
                                       630.8946859306275, 131.63227744905262, 16.58863573894506,  1.0};

/// Several vectors that take each step together, so that the processor need not wait for any one's result.
constexpr int kTogether = 4;
struct Batch {
  Doubles vectors[kTogether];
};

template <class Function, class... Batches>
HWY_INLINE Batch each(const Function& function, const Batches&... operands) {
  Batch result{};
  unrolled<kTogether>([&](int i) QREF_INLINE { result.vectors[i] = function(operands.vectors[i]...); });
  return result;
}

HWY_INLINE Batch operator+(const Batch& a, const Batch& b) {
  return each([](Doubles u, Doubles v) QREF_INLINE { return u + v; }, a, b);
}
HWY_INLINE Batch operator-(const Batch& a, const Batch& b) {
  return each([](Doubles u, Doubles v) QREF_INLINE { return u - v; }, a, b);
}
HWY_INLINE Batch operator*(const Batch& a, const Batch& b) {
  return each([](Doubles u, Doubles v) QREF_INLINE { return u * v; }, a, b);
}

HWY_INLINE Doubles all(double x) { return hn::Set(kDoubles, x); }

template <int kCount>
HWY_INLINE Batch polynomial(const double (&terms)[kCount], const Batch& x) {
  Batch sum = each([&]() QREF_INLINE { return all(terms[kCount - 1]); });
  unrolled<kCount - 1>([&](int i) QREF_INLINE {
    sum = each(
        [&](Doubles s, Doubles v) QREF_INLINE {
          const Doubles term = all(terms[kCount - 2 - i]);
          return i == 0 && terms[kCount - 1] == 1 ? v + term : hn::MulAdd(s, v, term);
        },
        sum, x);
  });
  return sum;
}

/// exp(x * factor) = power (even + odd) / (even - odd), where power is a power of two.
struct Exponential {
  Batch power;
  Batch even;
  Batch odd;
};

HWY_INLINE Exponential exponential(const Batch& x, double factor) {
  // x * factor / log(2) = n + f, and adding the magic number leaves the biased exponent of 2^n in the low bits.
  const Doubles to_base_two = all(factor * std::numbers::log2e);
  const Doubles magic = all(0x1.8p52 + 1023);
  const Batch whole = each([&](Doubles v) QREF_INLINE { return hn::MulAdd(v, to_base_two, magic); }, x);
  const Batch f =
      each([&](Doubles v, Doubles n) QREF_INLINE { return hn::MulSub(v, to_base_two, n - magic); }, x, whole);
  const auto to_power = [](Doubles n) QREF_INLINE {
    return hn::BitCast(kDoubles, hn::ShiftLeft<52>(hn::BitCast(hn::ScalableTag<std::uint64_t>(), n)));
  };
  return {each(to_power, whole), polynomial(kEvenTerms, f * f), f * polynomial(kOddTerms, f * f)};
}

/// out[i] = plain(x[i]), which for a finite x[i] has its sign, and a magnitude near estimate(x[i], |x[i]| up to
/// `most`).
template <class In, class Estimate>
HWY_INLINE void round_estimates(const In* x, Dim count, float* out, double most, const Estimate& estimate,
                                float (*plain)(In)) {
  const hn::Rebind<float, decltype(kDoubles)> narrow;
  constexpr Dim kStep = kTogether * kDoubleLanes;
  constexpr Dim kBlock = 128;
  while (count >= kStep) {
    const Dim block = std::min(kBlock, count / kStep * kStep);
    HWY_ALIGN double estimates[kBlock];
    for (Dim first = 0; first < block; first += kStep) {
      Batch v{};
      unrolled<kTogether>([&](int i) QREF_INLINE { v.vectors[i] = load_doubles(x + first + i * kDoubleLanes); });
      const Batch y = estimate(v, each([&](Doubles u) QREF_INLINE { return hn::Min(hn::Abs(u), all(most)); }, v));
      unrolled<kTogether>([&](int i)
                              QREF_INLINE { hn::Store(y.vectors[i], kDoubles, estimates + first + i * kDoubleLanes); });
    }
    for (Dim i = 0; i < block; i += kDoubleLanes) {
      const Doubles v = load_doubles(x + i);
      const Doubles y = hn::CopySign(hn::Load(kDoubles, estimates + i), v);
      const auto inner = hn::DemoteTo(narrow, y * all(1 - kEstimateError));
      const auto outer =
          hn::DemoteTo(narrow, hn::MulAdd(y, all(1 + kEstimateError), v * all(0)));  // NaN unless finite.
      hn::StoreU(inner, narrow, out + i);
      if (HWY_UNLIKELY(!hn::AllTrue(narrow, inner == outer)))
        std::transform(x + i, x + i + kDoubleLanes, out + i, plain);
    }
    count -= block;
    x += block;
    out += block;
  }
  std::transform(x, x + count, out, plain);
}

/// gelu(x) = max(x, 0) - t Phi(-t), where t = |x|. From t = 15 on, the second term is too small to show.
void gelu_floats(const float* x, Dim count, float* out) {
  const auto estimate = [](const Batch& v, const Batch& t) QREF_INLINE {
    const Batch numerator = t * polynomial(kTailNumerator, t);
    const Batch denominator = polynomial(kTailDenominator, t);
    const auto [power, even, odd] = exponential(t * t, -0.5);
    const auto subtract = [](Doubles u, Doubles p, Doubles above, Doubles below)
                              QREF_INLINE { return hn::NegMulAdd(p, above / below, hn::Max(u, all(0))); };
    return each(subtract, v, power, numerator * (even + odd), denominator * (even - odd));
  };
  round_estimates<float>(x, count, out, 15, estimate,
                         [](float v) { return static_cast<float>(gelu(v, ElementType::float32)); });
}

/// tanh(t) = (1 - exp(-2t)) / (1 + exp(-2t)), arranged to lose no digits near 0. From t = 20 on it is 1.
void tanh_floats(const double* x, Dim count, float* out) {
  const auto estimate = [](const Batch&, const Batch& t) QREF_INLINE {
    const auto [power, even, odd] = exponential(t, -2);
    const auto quotient = [](Doubles p, Doubles e, Doubles o) QREF_INLINE {
      return hn::MulSub(e, all(1) - p, o * (all(1) + p)) / hn::MulSub(e, all(1) + p, o * (all(1) - p));
    };
    return each(quotient, power, even, odd);
  };
  round_estimates<double>(x, count, out, 20, estimate, [](double v) {
    return static_cast<float>(round_to(ElementType::float32, elementary::tanh(v)));
  });
}
