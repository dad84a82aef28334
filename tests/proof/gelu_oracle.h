// The correctly rounded GELU, from MPFR and from proved bounds alone. It shares no code with the library.
#pragma once

#include <cstdint>
#include <span>

namespace qref::proof {

struct Format {
  int precision;       ///< In bits, the leading one included.
  int least_exponent;  ///< The smallest subnormal is 2 to this power.
};
inline constexpr Format kFloat32{24, -149};
inline constexpr Format kFloat16{11, -24};
inline constexpr Format kBfloat16{8, -133};

/// For any x of the format. NaN for a NaN and for -inf.
double rounded_gelu(double x, Format format);

/// The same for a block of float32 inputs: consecutive bit patterns from a multiple of kBlockSize.
/// Gives how many of them no error bound could decide, so that MPFR did.
inline constexpr int kBlockSize = 2048;
int rounded_gelu_of_block(std::span<const float, kBlockSize> x, std::span<float, kBlockSize> y);

}  // namespace qref::proof
