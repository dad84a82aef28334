#include "ops/rescale.h"

#include <algorithm>

#include "tensor/elements.h"
#include "tensor/error.h"

namespace qref::ops {
namespace {

bool fits_bits(std::int64_t value, std::int64_t bits) {
  return -(std::int64_t{1} << (bits - 1)) <= value && value < (std::int64_t{1} << (bits - 1));
}

// How many bits, the sign included, x - input_zero may take.
std::int64_t value_bits(Rescale::Domain domain, std::int64_t shift) {
  switch (domain) {
    case Rescale::shifted_int32: return std::min<std::int64_t>(shift + 1, 32);
    case Rescale::scale32: return std::min<std::int64_t>(shift, 32);
    case Rescale::scale16: break;
  }
  return 48;
}

// product / 2^shift, rounded.
std::int64_t rounded(std::int64_t product, int shift, const Rescale& how) {
  Rounding rounding = how.rounding;
  if (rounding == Rounding::twice && shift > 31) {
    product = shift_right(product, 31, Rounding::half_up);
    shift -= 31;
    rounding = how.second_rounding;
  }
  if (!how.zero_before_round || shift == 0) return shift_right(product, shift, rounding);

  // output_zero * 2^shift may not fit. But a rounding sees only the sum's sign and parity, the fraction's first bit,
  // and whether any other is set; so a small stand-in with two bits of fraction goes up exactly when the sum would.
  const std::int64_t below = product >> shift;
  const std::int64_t sum = below + how.output_zero;
  const std::int64_t stand_in = (sum < 0 ? -2 : 0) + (sum & 1);
  const std::int64_t half = std::int64_t{1} << (shift - 1);
  const std::int64_t fraction = ((product & half) != 0 ? 2 : 0) + ((product & (half - 1)) != 0 ? 1 : 0);
  return below + shift_right(4 * stand_in + fraction, 2, rounding) - stand_in;
}

}  // namespace

Specs Rescale::infer(InputSpecs in) const {
  for (const ElementType each : {in[0].type, in[1].type, in[2].type, type}) {
    require(is_integer(each) && bit_width(each) <= 48, "a rescale has type {}, expected an integer of up to 48 bits",
            each);
  }
  check_broadcasts("the multiplier", in[1], in[0].shape);
  check_broadcasts("the shift", in[2], in[0].shape);
  require(fits_bits(input_zero, 48) && fits_bits(output_zero, 48), "the zero points {} and {} are out of range",
          input_zero, output_zero);
  return {{type, in[0].shape}};
}

void Rescale::run(Inputs in, Outputs out) const {
  const Shape& shape = in[0].shape();
  std::vector<std::int64_t> x = widen<std::int64_t>(in[0]);
  const std::vector<std::int64_t> multiplier = widen<std::int64_t>(in[1], shape);
  const std::vector<std::int64_t> shift = widen<std::int64_t>(in[2], shape);
  const std::int64_t least_multiplier = domain == shifted_int32 ? INT32_MIN : 0;
  const std::int64_t most_multiplier = domain == scale16 ? INT16_MAX : INT32_MAX;
  const std::int64_t least_shift = domain == shifted_int32 ? 0 : 2;
  const std::int64_t low = lowest(type);
  const std::int64_t high = highest(type);

  for (Dim i = 0; i < std::ssize(x); ++i) {
    if (multiplier[i] < least_multiplier || multiplier[i] > most_multiplier) {
      unpredictable("the multiplier of element {} is {}, expected {} to {}", coordinates(i, shape), multiplier[i],
                    least_multiplier, most_multiplier);
    }
    if (shift[i] < least_shift || shift[i] > 62) {
      unpredictable("the shift of element {} is {}, expected {} to 62", coordinates(i, shape), shift[i], least_shift);
    }
    const std::int64_t value = x[i] - input_zero;
    if (const std::int64_t bits = value_bits(domain, shift[i]); !fits_bits(value, bits)) {
      unpredictable("element {} less its zero point is {}, outside the {} bits that a shift of {} allows",
                    coordinates(i, shape), value, bits, shift[i]);
    }
    // The product has at most 32 + 31 or 48 + 15 bits.
    const std::int64_t scaled = rounded(value * multiplier[i], static_cast<int>(shift[i]), *this);
    if (!fits_bits(scaled, 32) || !fits_bits(scaled + output_zero, 32)) {
      unpredictable("element {} scales to {}, which with and without the zero point {} must fit int32",
                    coordinates(i, shape), scaled, output_zero);
    }
    x[i] = std::clamp(scaled + output_zero, low, high);
  }
  narrow(x, out[0]);
}

}  // namespace qref::ops
