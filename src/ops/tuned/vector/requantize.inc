// Rescale and Quantize, under the formats' own roundings.

/// (v * multiplier + nudge) >> 31, for a nudge that is not negative.
HWY_INLINE Ints multiply_high(Ints v, const std::int32_t* multiplier, Ints nudge) {
#if HWY_TARGET == HWY_SCALAR
  const std::int64_t product = std::int64_t{hn::GetLane(v)} * *multiplier + hn::GetLane(nudge);
  return hn::Set(kInts, static_cast<std::int32_t>(product >> 31));
#else
  const hn::ScalableTag<std::uint64_t> pairs;
  const auto paired = [&](auto x) QREF_INLINE { return hn::BitCast(pairs, x); };
  const Ints odd_v = hn::BitCast(kInts, hn::ShiftRight<32>(paired(v)));
  const auto even_nudge = paired(nudge) & hn::Set(pairs, 0xffffffff);
  const auto even = paired(hn::MulEven(v, hn::LoadU(kInts, multiplier))) + even_nudge;
  const auto odd = paired(hn::MulEven(odd_v, hn::LoadU(kInts, multiplier + 1))) + hn::ShiftRight<32>(paired(nudge));
  return hn::OddEven(hn::BitCast(kInts, odd + odd), hn::BitCast(kInts, hn::ShiftRight<31>(even)));
#endif
}

HWY_INLINE Ints saturated(std::int64_t x) {
  using Limits = std::numeric_limits<std::int32_t>;
  return hn::Set(kInts, static_cast<std::int32_t>(std::clamp<std::int64_t>(x, Limits::min(), Limits::max())));
}

bool rescale(const FixedScaling& given, Rows<const std::int32_t> x, Rows<std::byte> out, Extent extent) {
  const FixedScaling s = given;  // A local copy, so that stores cannot alias it and force reloads.
  const Narrowing& n = s.narrowing;
  const Dim column_mask = s.per_column ? -1 : 0;

  // The result is (halves + 1) >> 1. Clamping the halves first keeps that sum within int32.
  const Ints low = saturated(2 * (std::int64_t{n.low} - n.zero));
  const Ints high = saturated(2 * (std::int64_t{n.high} - n.zero));
  const Ints addend = hn::Set(kInts, 2 * n.zero + 1);
  const auto scale = [&](Ints v, const std::int32_t* multiplier, Ints right, Ints twice) QREF_INLINE {
    const Ints t = multiply_high(v, multiplier, twice & hn::Set(kInts, 1 << 30));
    const Ints halves = (t + (hn::BroadcastSignBit(v) & twice)) >> right;
    return hn::ShiftRight<1>(hn::Min(hn::Max(halves, low), high) + addend);
  };

  if (s.only_right) {
    const Ints twice = hn::Set(kInts, s.twice[0]);
    map_rows(n.bytes, x, out, extent, 0, [&](Ints v, Dim column) QREF_INLINE {
      const Dim c = column & column_mask;
      return scale(v, s.multiplier + c, hn::LoadU(kInts, s.right + c), twice);
    });
    return true;
  }

  const Ints input_zero = hn::Set(kInts, s.input_zero);
  Ints overflows = hn::Zero(kInts);
  map_rows(n.bytes, x, out, extent, s.input_zero, [&](Ints stored, Dim column) QREF_INLINE {
    const Dim c = column & column_mask;
    const Ints left = hn::LoadU(kInts, s.left + c);
    const Ints difference = stored - input_zero;
    const Ints v = difference << left;
    overflows |= hn::BroadcastSignBit((stored ^ input_zero) & (stored ^ difference)) | ((v >> left) ^ difference);
    return scale(v, s.multiplier + c, hn::LoadU(kInts, s.right + c), hn::LoadU(kInts, s.twice + c));
  });
  return hn::AllTrue(kInts, overflows == hn::Zero(kInts));
}

template <class In>
void quantize(const FloatScaling& given, Rows<const In> x, Rows<std::byte> out, Extent extent) {
  const FloatScaling s = given;
  const Narrowing& n = s.narrowing;
  const Dim column_mask = s.per_column ? -1 : 0;
  const std::int32_t last_zero = s.zero_first ? 0 : n.zero;
  const Floats low = hn::Set(kFloats, static_cast<float>(n.low - last_zero));
  const Floats high = hn::Set(kFloats, static_cast<float>(n.high - last_zero));
  const auto steps = [&](auto stored, Dim column) QREF_INLINE {
    const Floats scale = hn::LoadU(kFloats, s.scale + (column & column_mask));
    if constexpr (std::is_same_v<In, float>) {
      return s.divide ? stored / scale : stored * scale;
    } else {
      return hn::ConvertTo(kFloats, stored) * scale;
    }
  };
  const auto clamped = [&](Floats y) QREF_INLINE {
    if constexpr (std::is_same_v<In, float>) {
      return hn::Min(hn::IfThenElse(y > low, y, low), high);
    } else {
      return hn::Min(hn::Max(y, low), high);  // The scale is finite, so this is no NaN.
    }
  };
  const Ints addend = hn::Set(kInts, last_zero - kWholeMagicBits);
  const auto to_even = [&](Floats y)
                           QREF_INLINE { return hn::BitCast(kInts, y + hn::Set(kFloats, kWholeMagic)) + addend; };

  if (!s.ties_away && !s.zero_first) {
    map_rows(n.bytes, x, out, extent, In{},
             [&](auto stored, Dim column) QREF_INLINE { return to_even(clamped(steps(stored, column))); });
    return;
  }
  const Floats first_zero = hn::Set(kFloats, static_cast<float>(n.zero - last_zero));
  map_rows(n.bytes, x, out, extent, In{}, [&](auto stored, Dim column) QREF_INLINE {
    const Floats y = clamped(steps(stored, column) + first_zero);
    if (!s.ties_away) return to_even(y);
    return hn::ConvertTo(kInts, y + hn::CopySign(hn::Set(kFloats, kFloatBelowHalf), y)) + hn::Set(kInts, last_zero);
  });
}

// Not every target has binary64 vectors, so the lanes are left to the compiler.
void quantize_wide(const WideScaling& given, Rows<const std::int32_t> x, Rows<std::byte> out, Extent extent) {
  const WideScaling s = given;
  const Narrowing& n = s.narrowing;
  const Dim column_mask = s.per_column ? -1 : 0;
  const double low = n.low - n.zero;
  const double high = n.high - n.zero;
  map_rows(n.bytes, x, out, extent, 0, [&](Ints sums, Dim column) QREF_INLINE {
    const double* const scale = s.scale + (column & column_mask);
    std::int32_t lanes[kLanes];
    hn::StoreU(sums, kInts, lanes);
    for (Dim i = 0; i < kLanes; ++i) {
      const double y = std::min(std::max(lanes[i] * scale[i], low), high);
      lanes[i] = static_cast<std::int32_t>(y + std::copysign(kDoubleBelowHalf, y)) + n.zero;
    }
    return hn::LoadU(kInts, lanes);
  });
}

/// Appends the open lanes of a vector that starts at `first`, in a row of so many columns.
HWY_NOINLINE OpenResult* note_open(Floats distance, const float* limit, OpenResult first, Dim columns,
                                   OpenResult* open) {
  float lanes[kLanes];
  hn::StoreU(distance, kFloats, lanes);
  for (int i = 0; i < std::min(kLanes, columns - first.column); ++i) {
    if (lanes[i] >= limit[i]) *open++ = {first.row, first.column + i, lanes[i]};
  }
  return open;
}

Dim quantize_estimates(const EstimatedScaling& given, Rows<const std::int32_t> x, Rows<std::byte> out, Extent extent,
                       OpenResult* open) {
  const EstimatedScaling s = given;
  const Narrowing& n = s.narrowing;
  const Floats low = hn::Set(kFloats, static_cast<float>(n.low - n.zero));
  const Floats high = hn::Set(kFloats, static_cast<float>(n.high - n.zero));
  const Floats magic = hn::Set(kFloats, kWholeMagic);
  const Ints addend = hn::Set(kInts, n.zero - kWholeMagicBits);
  const auto steps = [&](Ints sums, Dim c) QREF_INLINE {
    const Floats y =
        hn::MulAdd(hn::ConvertTo(kFloats, sums), hn::LoadU(kFloats, s.factor + c), hn::LoadU(kFloats, s.offset + c));
    return hn::Min(hn::Max(y, low), high);
  };
  const auto distance = [&](Floats y) QREF_INLINE { return hn::Abs(y - ((y + magic) - magic)); };

  OpenResult* end = open;
  for (std::int32_t r = 0; r < extent.rows; ++r) {
    auto is_open = hn::FirstN(kFloats, 0);
    map_rows<std::uint8_t>(Rows{x[r], 0}, {out[r], 0}, {1, extent.columns}, 0, [&](Ints sums, Dim c) QREF_INLINE {
      const Floats y = steps(sums, c);
      is_open = hn::Or(is_open, distance(y) >= hn::LoadU(kFloats, s.limit + c));
      return hn::BitCast(kInts, y + magic) + addend;
    });
    if (HWY_LIKELY(hn::AllFalse(kFloats, is_open))) continue;
    for (std::int32_t c = 0; c < extent.columns; c += kLanes) {
      const Floats far = distance(steps(hn::LoadU(kInts, x[r] + c), c));
      if (!hn::AllFalse(kFloats, far >= hn::LoadU(kFloats, s.limit + c)))
        end = note_open(far, s.limit + c, {r, c}, extent.columns, end);
    }
  }
  return end - open;
}
