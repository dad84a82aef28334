#include "quant/row_quantization.h"

#include <algorithm>
#include <cmath>

namespace qref {
namespace {

struct RowEncoding {
  float scale;
  float inverse_scale;
  float zero;
};

RowEncoding symmetric_encoding(float low, float high) {
  const float t = std::max(-low, high);
  return {t / 127, 127 / t, 0};
}

// The zero point is worked out from the end of the range at which its error is the smaller.
RowEncoding asymmetric_encoding(double low, double high) {
  const double step = (high - low) / 255;
  const double zero = 128 - low / step < 127 + high / step ? -128 - low / step : 127 - high / step;
  const auto scale = static_cast<float>(step);
  return {scale, 1 / scale, static_cast<float>(std::clamp(std::round(zero), -128.0, 127.0))};
}

}  // namespace

void round_to_row_steps(std::span<double> row, RowRange range) {
  float low = 0;
  float high = 0;
  for (const double x : row) {
    low = std::min(low, static_cast<float>(x));
    high = std::max(high, static_cast<float>(x));
  }
  if (low == high) return;
  const auto [scale, inverse_scale, zero] =
      range == RowRange::symmetric ? symmetric_encoding(low, high) : asymmetric_encoding(low, high);
  for (double& x : row) {
    // 0 is kept apart, since the inverse of a subnormal scale is infinite.
    const float steps = x == 0 ? 0 : static_cast<float>(x) * inverse_scale;
    x = double{scale} * (std::clamp(std::round(zero + steps), -128.0F, 127.0F) - zero);
  }
}

}  // namespace qref
