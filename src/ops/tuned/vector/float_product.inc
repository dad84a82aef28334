// The binary64 matrix product. Each lane holds one whole sum, so its terms keep their order.

constexpr int kFloatVectors = 3;
constexpr Dim kFloatPanel = kFloatVectors * kDoubleLanes;

/// kRows rows of a times one panel of b.
template <bool kFused, int kRows>
HWY_NOINLINE void multiply_tile(Rows<const double> a, const double* b, Dim depth, Rows<double> out) {
  Doubles sums[kRows * kFloatVectors];
  const auto place = [&](int i) QREF_INLINE { return out[i / kFloatVectors] + i % kFloatVectors * kDoubleLanes; };
  unrolled<kRows * kFloatVectors>([&](int i) QREF_INLINE { sums[i] = hn::LoadU(kDoubles, place(i)); });
  for (Dim k = 0; k < depth; ++k, b += kFloatPanel) {
    unrolled<kRows * kFloatVectors>([&](int i) QREF_INLINE {
      const Doubles x = hn::Set(kDoubles, a[i / kFloatVectors][k]);
      const Doubles w = hn::LoadU(kDoubles, b + i % kFloatVectors * kDoubleLanes);
      sums[i] = kFused ? hn::MulAdd(x, w, sums[i]) : x * w + sums[i];
    });
  }
  unrolled<kRows * kFloatVectors>([&](int i) QREF_INLINE { hn::StoreU(sums[i], kDoubles, place(i)); });
}

void float_product(const FloatProduct& product) {
  for (Dim c = 0; c < product.extent.columns; c += kFloatPanel) {
    in_strips<4>(product.extent.rows, [&](auto rows, Dim first) HWY_ATTR {
      const auto multiply = product.exact_products ? multiply_tile<true, rows()> : multiply_tile<false, rows()>;
      multiply({product.a[first], product.a.stride}, product.b + c * product.depth, product.depth,
               {product.sums[first] + c, product.sums.stride});
    });
  }
}
