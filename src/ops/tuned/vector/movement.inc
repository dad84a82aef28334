// Table look-ups and transposes.

void look_up(const std::uint8_t* table, const std::uint8_t* x, Dim count, std::uint8_t* out) {
  Dim i = 0;
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
  // pshufb reads a row of 16 entries by the index's low four bits, and gives 0 for a negative index. So with 16 k taken
  // from the index, the rows k up to the right one all answer. Each holds its difference from the row before it.
  const hn::ScalableTag<std::uint8_t> d;
  const hn::ScalableTag<std::int8_t> signs;
  constexpr Dim kStep = hn::MaxLanes(d);
  hn::Vec<decltype(d)> rows[16];
  HWY_ALIGN std::uint8_t entries[256];
  std::memcpy(entries, table, sizeof entries);
  for (int k = 0; k < 16; ++k) {
    rows[k] = hn::LoadDup128(d, entries + 16 * k);
    if (k % 8 != 0) rows[k] ^= hn::LoadDup128(d, entries + 16 * (k - 1));
  }
  for (; i + kStep <= count; i += kStep) {
    const auto bytes = hn::LoadU(d, x + i);
    auto index = bytes & hn::Set(d, 0x7f);
    auto lower = hn::Zero(d);
    auto upper = hn::Zero(d);
    unrolled<8>([&](int k) QREF_INLINE {
      lower ^= hn::TableLookupBytesOr0(rows[k], index);
      upper ^= hn::TableLookupBytesOr0(rows[8 + k], index);
      index -= hn::Set(d, 16);
    });
    hn::StoreU(hn::IfThenElse(hn::RebindMask(d, hn::BitCast(signs, bytes) < hn::Zero(signs)), upper, lower), d,
               out + i);
  }
#elif HWY_TARGET == HWY_NEON
  const uint8x16x4_t quarters[] = {vld1q_u8_x4(table), vld1q_u8_x4(table + 64), vld1q_u8_x4(table + 128),
                                   vld1q_u8_x4(table + 192)};
  for (; i + 16 <= count; i += 16) {
    const uint8x16_t index = vld1q_u8(x + i);
    uint8x16_t y = vdupq_n_u8(0);
    unrolled<4>([&](int k) QREF_INLINE { y = vqtbx4q_u8(y, quarters[k], vsubq_u8(index, vdupq_n_u8(64 * k))); });
    vst1q_u8(out + i, y);
  }
#endif
  for (; i < count; ++i) out[i] = table[x[i]];
}

template <class T>
void transpose_elements(Rows<const std::byte> x, Rows<std::byte> out, Extent extent) {
#if HWY_TARGET != HWY_SCALAR
  // Interleaving the first half of a square's rows with the second, once for each bit of its side, transposes it.
  // The last square along each axis overlaps its neighbour.
  constexpr int kSide = 16 / sizeof(T);
  if (extent.rows >= kSide && extent.columns >= kSide) {
    const hn::Full128<T> d;
    const auto transpose_square = [&](Dim r, Dim c) QREF_INLINE {
      hn::Vec<decltype(d)> rows[kSide];
      hn::Vec<decltype(d)> mixed[kSide];
      unrolled<kSide>([&](int i) QREF_INLINE { rows[i] = hn::LoadU(d, reinterpret_cast<const T*>(x[r + i]) + c); });
      unrolled<std::countr_zero(unsigned{kSide})>([&](int) QREF_INLINE {
        unrolled<kSide / 2>([&](int i) QREF_INLINE {
          mixed[2 * i] = hn::InterleaveLower(d, rows[i], rows[i + kSide / 2]);
          mixed[2 * i + 1] = hn::InterleaveUpper(d, rows[i], rows[i + kSide / 2]);
        });
        unrolled<kSide>([&](int i) QREF_INLINE { rows[i] = mixed[i]; });
      });
      unrolled<kSide>([&](int i) QREF_INLINE { hn::StoreU(rows[i], d, reinterpret_cast<T*>(out[c + i]) + r); });
    };
    for (Dim c = 0; c < extent.columns; c += kSide) {
      for (Dim r = 0; r < extent.rows; r += kSide) {
        transpose_square(std::min(r, extent.rows - kSide), std::min(c, extent.columns - kSide));
      }
    }
    return;
  }
#endif
  for (Dim r = 0; r < extent.rows; ++r) {
    for (Dim c = 0; c < extent.columns; ++c) std::memcpy(out[c] + r * sizeof(T), x[r] + c * sizeof(T), sizeof(T));
  }
}

void transpose(Rows<const std::byte> x, Rows<std::byte> out, Extent of_x, Dim element_size) {
  if (element_size == 1) transpose_elements<std::uint8_t>(x, out, of_x);
  if (element_size == 2) transpose_elements<std::uint16_t>(x, out, of_x);
  if (element_size == 4) transpose_elements<std::uint32_t>(x, out, of_x);
  if (element_size == 8) transpose_elements<std::uint64_t>(x, out, of_x);
}
