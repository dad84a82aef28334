// Names for one target's vectors. target.cc and float_loops.cc include the files of this folder once for each target,
// in a namespace of that target's own. The portable target has one lane, which cannot be split into narrower ones.

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::ScalableTag<std::int32_t> kInts;
constexpr hn::ScalableTag<float> kFloats;
constexpr hn::ScalableTag<double> kDoubles;
using Ints = hn::Vec<hn::ScalableTag<std::int32_t>>;
using Floats = hn::Vec<hn::ScalableTag<float>>;
using Doubles = hn::Vec<hn::ScalableTag<double>>;
constexpr hn::ScalableTag<std::int16_t> kShorts;
using Shorts = hn::Vec<hn::ScalableTag<std::int16_t>>;
constexpr Dim kLanes = hn::MaxLanes(kInts);
constexpr Dim kDoubleLanes = hn::MaxLanes(kDoubles);
constexpr int kFloatVectors = 3;
constexpr Dim kFloatPanel = kFloatVectors * kDoubleLanes;

/// A float32 of magnitude below 2^22, added to this, is rounded to a whole number, which the sum's low bits then hold.
constexpr float kWholeMagic = 0x1.8p23f;
constexpr std::int32_t kWholeMagicBits = std::bit_cast<std::int32_t>(kWholeMagic);

/// Adding the largest number below a half, and cutting off the fraction, rounds to nearest with ties away from zero.
constexpr float kFloatBelowHalf = 0x1.fffffep-2F;
constexpr double kDoubleBelowHalf = 0x1.fffffffffffffp-2;

/// Calls work(i) for each i below kCount with no loop, so that an array of vectors that it indexes stays in registers.
template <int kCount, class Work>
HWY_INLINE void unrolled(const Work& work) {
  if constexpr (kCount > 0) {
    unrolled<kCount - 1>(work);
    work(kCount - 1);
  }
}
#define QREF_INLINE HWY_ATTR __attribute__((always_inline))

/// Covers [first, count) with calls of work(size, start), where size is a constant: kMost, then each lower power of 2.
template <int kMost, class Work>
HWY_INLINE void in_strips(Dim count, const Work& work, Dim first = 0) {
  for (; first + kMost <= count; first += kMost) work(std::integral_constant<int, kMost>{}, first);
  if constexpr (kMost > 1) in_strips<std::bit_floor(kMost - 1U)>(count, work, first);
}

/// Covers [0, count) with calls of work(d, start), where d is the tag of a whole vector of T, or at the end of one
/// lane.
template <class T, class Work>
HWY_INLINE void each_vector(Dim count, const Work& work) {
  const hn::ScalableTag<T> whole;
  constexpr Dim kStep = hn::MaxLanes(whole);
  Dim i = 0;
  for (; i + kStep <= count; i += kStep) work(whole, i);
  for (; i < count; ++i) work(hn::CappedTag<T, 1>(), i);
}

/// Stops GCC from taking all the products of a loop's round first, for which there are too few registers.
HWY_INLINE void keep_in_order([[maybe_unused]] Ints& sum) {
#if HWY_ARCH_X86 && HWY_TARGET != HWY_SCALAR
  auto raw = sum.raw;
  asm("" : "+v"(raw));
  sum = Ints{raw};
#endif
}

HWY_INLINE Doubles load_doubles(const double* x) { return hn::LoadU(kDoubles, x); }
HWY_INLINE Doubles load_doubles(const float* x) {
  return hn::PromoteTo(kDoubles, hn::LoadU(hn::Rebind<float, hn::ScalableTag<double>>(), x));
}

/// Highway's portable DemoteTo gives the largest float32 in place of an infinity.
template <class V>
HWY_INLINE auto to_floats(V x) {
  const hn::Rebind<float, hn::DFromV<V>> narrow;
#if HWY_TARGET == HWY_SCALAR
  return hn::Set(narrow, static_cast<float>(hn::GetLane(x)));
#else
  return hn::DemoteTo(narrow, x);
#endif
}

/// The lower or upper half of x's lanes. The portable target has only the former.
template <class V>
HWY_INLINE Doubles half_as_doubles(V x, [[maybe_unused]] int half) {
#if HWY_TARGET == HWY_SCALAR
  return hn::PromoteTo(kDoubles, x);
#else
  const hn::Half<hn::DFromV<V>> d;
  return hn::PromoteTo(kDoubles, half == 0 ? hn::LowerHalf(d, x) : hn::UpperHalf(d, x));
#endif
}

/// The bytes x[i] ^ flip, one in each lane of d.
template <class D>
HWY_INLINE hn::Vec<D> load_bytes(D d, const std::uint8_t* x, std::uint8_t flip) {
  const hn::Rebind<std::uint8_t, D> bytes;
  return hn::PromoteTo(d, hn::Xor(hn::LoadU(bytes, x), hn::Set(bytes, flip)));
}
