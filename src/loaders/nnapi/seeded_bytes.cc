#include "loaders/nnapi/seeded_bytes.h"

#include <random>

namespace qref::nnapi {

std::vector<std::uint8_t> seeded_bytes(std::uint32_t seed, std::size_t size) {
  std::minstd_rand engine(seed);  // The standard fixes this one: x = 48271 x mod (2^31 - 1).
  const auto draw_16_bits = [&]() -> std::uint32_t {
    while (true) {
      const auto u = engine() - 1;
      if (u < 0x7FFF0000) return u & 0xFFFF;
    }
  };
  std::vector<std::uint8_t> bytes;
  while (bytes.size() < size) {
    const std::uint32_t high = draw_16_bits();
    const std::uint32_t word = high << 16 | draw_16_bits();
    for (int shift = 0; shift < 32; shift += 8) bytes.push_back(static_cast<std::uint8_t>(word >> shift));
  }
  bytes.resize(size);
  return bytes;
}

}  // namespace qref::nnapi
