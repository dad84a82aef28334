// The binary64 matrix product. Each lane holds one whole sum, so its terms keep their order.

constexpr int kFloatVectors = 3;
constexpr Dim kFloatPanel = kFloatVectors * kDoubleLanes;

/// kRows rows of a times one panel of b.
template <class Weight, int kRows>
HWY_NOINLINE void multiply_tile(Rows<const double> a, const Weight* b, Dim depth, Rows<double> out) {
  Doubles sums[kRows * kFloatVectors];
  const auto place = [&](int i) QREF_INLINE { return out[i / kFloatVectors] + i % kFloatVectors * kDoubleLanes; };
  unrolled<kRows * kFloatVectors>([&](int i) QREF_INLINE { sums[i] = hn::LoadU(kDoubles, place(i)); });
  for (Dim k = 0; k < depth; ++k, b += kFloatPanel) {
    unrolled<kRows * kFloatVectors>([&](int i) QREF_INLINE {
      const Doubles x = hn::Set(kDoubles, a[i / kFloatVectors][k]);
      const Doubles w = load_doubles(b + i % kFloatVectors * kDoubleLanes);
      sums[i] = std::is_same_v<Weight, float> ? hn::MulAdd(x, w, sums[i]) : x * w + sums[i];
    });
  }
  unrolled<kRows * kFloatVectors>([&](int i) QREF_INLINE { hn::StoreU(sums[i], kDoubles, place(i)); });
}

template <class Weight>
void multiply_tiles(const FloatProduct& product, const Weight* b) {
  for (Dim c = 0; c < product.extent.columns; c += kFloatPanel) {
    in_strips<4>(product.extent.rows, [&](auto rows, Dim first) HWY_ATTR {
      multiply_tile<Weight, rows()>({product.a[first], product.a.stride}, b + c * product.depth, product.depth,
                                    {product.sums[first] + c, product.sums.stride});
    });
  }
}

void float_product(const FloatProduct& product) {
  if (product.narrow) return multiply_tiles(product, static_cast<const float*>(product.b));
  multiply_tiles(product, static_cast<const double*>(product.b));
}
