// Depthwise convolution and pooling. Each lane holds one channel, and takes its window's taps in order.

void center(const std::uint8_t* x, Dim count, std::uint8_t flip, std::int32_t zero, float* out) {
  Dim i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    hn::StoreU(hn::ConvertTo(kFloats, load_bytes(kInts, x + i, flip) - hn::Set(kInts, zero)), kFloats, out + i);
  }
  for (; i < count; ++i) out[i] = static_cast<float>((x[i] ^ flip) - zero);
}

/// out = finish(the fold of combine(so far, tap, weight) from `start`, bias)
template <class T, class Sum, class Combine, class Finish>
HWY_INLINE void fold_windows(const WindowRow<T, Sum>& given, T start, const Combine& combine, const Finish& finish) {
  const WindowRow<T, Sum> row = given;  // A local copy, so that stores cannot alias it and force reloads.
  const hn::ScalableTag<T> d;
  const hn::ScalableTag<Sum> of_sums;
  in_strips<7>(row.extent.rows, [&](auto pixels, Dim first) QREF_INLINE {
    constexpr int kPixels = pixels();
    for (Dim c = 0; c < row.extent.columns; c += static_cast<Dim>(hn::MaxLanes(d))) {
      hn::Vec<decltype(d)> folds[kPixels];
      unrolled<kPixels>([&](int p) QREF_INLINE { folds[p] = hn::Set(d, start); });
      for (Dim t = 0; t < row.tap_count; ++t) {
        const T* const tap = row.taps[t] + first * row.step + c;
        unrolled<kPixels>([&](int p) QREF_INLINE {
          folds[p] = combine(folds[p], hn::LoadU(d, tap + p * row.step), t * row.weights.stride + c);
        });
      }
      const auto bias = hn::LoadU(of_sums, row.bias + c);
      unrolled<kPixels>([&](int p)
                            QREF_INLINE { hn::StoreU(finish(folds[p], bias), of_sums, row.out[first + p] + c); });
    }
  });
}

void integer_windows(const IntegerWindowRow& row) {
  const auto plus_bias = [](Floats with_magic, Ints bias) QREF_INLINE {
    return hn::BitCast(kInts, with_magic) + (bias - hn::Set(kInts, kWholeMagicBits));
  };
  if (const float* const weights = row.weights.data) {
    const auto add = [weights](Floats sum, Floats x, Dim w)
                         QREF_INLINE { return hn::MulAdd(x, hn::LoadU(kFloats, weights + w), sum); };
    fold_windows(row, kWholeMagic, add, plus_bias);
  } else {
    fold_windows(
        row, 0.0f, [](Floats most, Floats x, Dim) QREF_INLINE { return hn::Max(most, x); },
        [&](Floats most, Ints bias) QREF_INLINE { return plus_bias(most + hn::Set(kFloats, kWholeMagic), bias); });
  }
}

void float_windows(const FloatWindowRow& row) {
  const double* const weights = row.weights.data;
  fold_windows(
      row, 0.0,
      [weights](Doubles sum, Doubles x, Dim w) QREF_INLINE { return sum + x * hn::LoadU(kDoubles, weights + w); },
      [](Doubles sum, Doubles bias) QREF_INLINE { return sum + bias; });
}
