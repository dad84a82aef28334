#include "ops/quantize.h"

#include <algorithm>
#include <cmath>

#include "tensor/elements.h"
#include "tensor/error.h"
#include "tensor/float_format.h"

namespace qref::ops {
namespace {

void check_parameters(InputSpecs in) {
  require(is_float(in[1].type), "the scale has type {}, expected a float", in[1].type);
  check_broadcasts("the scale", in[1], in[0].shape);
  check_broadcasts("the zero point", in[2], in[0].shape);
}

}  // namespace

Specs Quantize::infer(InputSpecs in) const {
  check_parameters(in);
  return {{type, in[0].shape}};
}

// One binary64 operation that is then rounded to float32 or narrower gives that type's own correctly rounded result.
void Quantize::run(Inputs in, Outputs out) const {
  std::vector<double> x = widen<double>(in[0]);
  const std::vector<double> scale = widen<double>(in[1], in[0].shape());
  const std::vector<double> zero = widen<double>(in[2], in[0].shape());
  const auto p = [this](double value) { return round_to(precision, value); };
  const bool to_float = is_float(type);
  const double high = to_float ? largest_finite(type) : static_cast<double>(highest(type));
  const double low = to_float ? -high : static_cast<double>(lowest(type));

  for (Dim i = 0; i < std::ssize(x); ++i) {
    const double steps = p(multiply ? p(x[i]) * p(scale[i]) : p(x[i]) / p(scale[i]));
    if (to_float) {
      const double y = zero[i] == 0 ? steps : steps + zero[i];  // Adding +0 would lose the sign of -0.
      x[i] = saturate_float ? std::clamp(y, low, high) : y;
    } else {
      const double y =
          zero_before_round ? round_whole(p(steps + zero[i]), rounding) : round_whole(steps, rounding) + zero[i];
      x[i] = std::isnan(y) ? low : std::clamp(y, low, high);
    }
  }
  narrow(x, out[0]);
}

Specs Dequantize::infer(InputSpecs in) const {
  check_parameters(in);
  return {{type, in[0].shape}};
}

void Dequantize::run(Inputs in, Outputs out) const {
  std::vector<double> x = widen<double>(in[0]);
  const std::vector<double> scale = widen<double>(in[1], in[0].shape());
  const std::vector<double> zero = widen<double>(in[2], in[0].shape());
  for (Dim i = 0; i < std::ssize(x); ++i) x[i] = round_to(precision, round_to(precision, x[i] - zero[i]) * scale[i]);
  narrow(x, out[0]);
}

}  // namespace qref::ops
