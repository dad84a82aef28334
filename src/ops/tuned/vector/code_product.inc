// Codes of one byte each: dequantizing them for a float product, and making them from activations.

void dequantize_panels(const CodePanels& job) {
  const hn::Rebind<std::int32_t, decltype(kDoubles)> whole;
  const hn::Rebind<float, decltype(kDoubles)> real;
  const CodePanels given = job;  // A copy, which no store below can change.
  float* out = given.out;
  for (Dim c = 0; c < given.extent.columns; c += kFloatPanel) {
    hn::Vec<decltype(whole)> zeros[kFloatVectors];
    hn::Vec<decltype(real)> scales[kFloatVectors];
    unrolled<kFloatVectors>([&](int v) QREF_INLINE {
      zeros[v] = load_bytes(whole, given.zeros + c + v * kDoubleLanes, given.flip);
      scales[v] = hn::LoadU(real, given.scales + c + v * kDoubleLanes);
    });
    for (Dim k = 0; k < given.extent.rows; ++k, out += kFloatPanel) {
      unrolled<kFloatVectors>([&](int v) QREF_INLINE {
        const auto steps = load_bytes(whole, given.codes[k] + c + v * kDoubleLanes, given.flip) - zeros[v];
        hn::StoreU(hn::ConvertTo(real, steps) * scales[v], real, out + v * kDoubleLanes);
      });
    }
  }
}

constexpr int kCodeVectors = 8;
constexpr Dim kCodeTile = kCodeVectors * kDoubleLanes;
static_assert(kCodeColumns % kCodeTile == 0);

/// The weights of kCodeTile columns, from `column`, as rows.
template <class Code>
HWY_INLINE void dequantize_tile(const CodeProduct& job, Dim column, float* out) {
  constexpr int kVectors = kCodeTile / kLanes;
  const auto load_codes = [](const std::uint8_t* codes) QREF_INLINE {
    return hn::PromoteTo(kInts, hn::LoadU(hn::Rebind<Code, decltype(kInts)>(), reinterpret_cast<const Code*>(codes)));
  };
  Floats scales[kVectors];
  Ints zeros[kVectors];
  unrolled<kVectors>([&](int v) QREF_INLINE {
    scales[v] = hn::LoadU(kFloats, job.scales + column + v * kLanes);
    zeros[v] = load_codes(job.zeros + column + v * kLanes);
  });
  for (Dim k = 0; k < job.extent.rows; ++k, out += kCodeTile) {
    const std::uint8_t* const codes = job.codes[k] + column;
    // The rows are too many for the processor to see that each is being read in order.
    __builtin_prefetch(codes + std::min(2 * kCodeColumns, job.extent.columns - column));
    unrolled<kVectors>([&](int v) QREF_INLINE {
      hn::Store(hn::ConvertTo(kFloats, load_codes(codes + v * kLanes) - zeros[v]) * scales[v], kFloats,
                out + v * kLanes);
    });
  }
}

void code_product(const CodeProduct& given) {
  const CodeProduct job = given;  // A copy, which no store below can change.
  HWY_ALIGN float weights[kMostCodeRows * kCodeTile];
  for (Dim c = 0; c < job.extent.columns; c += kCodeTile) {
    job.flip != 0 ? dequantize_tile<std::int8_t>(job, c, weights) : dequantize_tile<std::uint8_t>(job, c, weights);
    for (Dim r = 0; r < job.rows; ++r) {
      Doubles sums[kCodeVectors];
      unrolled<kCodeVectors>([&](int v) QREF_INLINE { sums[v] = load_doubles(job.sums[r] + c + v * kDoubleLanes); });
      for (Dim k = 0; k < job.extent.rows; ++k) {
        unrolled<kCodeVectors>([&](int v) QREF_INLINE {
          sums[v] = hn::MulAdd(all(job.a[r][k]), load_doubles(weights + k * kCodeTile + v * kDoubleLanes), sums[v]);
        });
      }
      unrolled<kCodeVectors>([&](int v)
                                 QREF_INLINE { hn::StoreU(sums[v], kDoubles, job.sums[r] + c + v * kDoubleLanes); });
    }
  }
}

bool quantize_block(const float* x, Dim count, bool ties_away, std::int8_t* codes, float* scale) {
  // Without its sign, a float's bits are in the order of its magnitude, and a NaN's come last.
  std::int32_t highest = 0;
  for (Dim i = 0; i < count; ++i) highest = std::max(highest, std::bit_cast<std::int32_t>(x[i]) & INT32_MAX);
  const auto most = std::bit_cast<float>(highest);
  const float inverse = most == 0 ? 0 : 127 / most;
  if (!std::isfinite(most) || std::isinf(inverse)) return false;
  *scale = most / 127;
  // A product is below 127.5 in magnitude, so it needs no clamp before it is rounded to nearest.
  const auto round = [&](auto d, Dim i) QREF_INLINE {
    const auto steps = hn::LoadU(d, x + i) * hn::Set(d, inverse);
    const auto lifted = steps + hn::CopySign(hn::Set(d, kFloatBelowHalf), steps);
    const auto whole = ties_away ? lifted : steps + hn::Set(d, kWholeMagic) - hn::Set(d, kWholeMagic);
    const hn::Rebind<std::int8_t, decltype(d)> bytes;
    hn::StoreU(hn::DemoteTo(bytes, hn::ConvertTo(hn::RebindToSigned<decltype(d)>(), whole)), bytes, codes + i);
  };
  each_vector<float>(count, round);
  return true;
}
