#include "quant/multiplier.h"

#include <cmath>

namespace qref {

double derive(const ScaleRatio& ratio, Derivation derivation) {
  const double product = ratio.first * ratio.second;
  if (derivation == Derivation::binary64) return product / ratio.divisor;
  const double quotient = static_cast<float>(product) / ratio.divisor;
  return derivation == Derivation::float32 ? static_cast<float>(quotient) : quotient;
}

Multiplier quantize_multiplier(double real) {
  int exponent = 0;
  double multiplier = std::round(std::frexp(real, &exponent) * 0x1p31);
  if (std::abs(multiplier) == 0x1p31) {
    multiplier /= 2;
    ++exponent;
  }
  if (exponent < -31) return {};
  return {.multiplier = static_cast<std::int32_t>(multiplier), .shift = 31 - exponent};
}

}  // namespace qref
