#include "ops/fourier.h"

#include <bit>
#include <numbers>

#include "quant/elementary.h"
#include "tensor/array.h"
#include "tensor/error.h"

namespace qref::ops {
namespace {

// Not std::complex, whose product treats infinities as each library sees fit.
struct Complex {
  double real;
  double imaginary;
};

Complex operator+(Complex a, Complex b) { return {a.real + b.real, a.imaginary + b.imaginary}; }
Complex operator-(Complex a, Complex b) { return {a.real - b.real, a.imaginary - b.imaginary}; }
Complex operator*(Complex a, Complex b) {
  return {a.real * b.real - a.imaginary * b.imaginary, a.real * b.imaginary + a.imaginary * b.real};
}

// exp(sign * 2 pi i k / n) for each k below n / 2. The quarter turn is exact.
std::vector<Complex> roots_of_unity(Dim n, double sign) {
  std::vector<Complex> roots;
  for (Dim k = 0; k < n / 2; ++k) {
    const double angle = 2 * std::numbers::pi * static_cast<double>(k) / static_cast<double>(n);
    roots.push_back(4 * k == n ? Complex{0, sign} : Complex{elementary::cos(angle), sign * elementary::sin(angle)});
  }
  return roots;
}

// Writes to y the transform of the n elements x[0], x[step], ..., from those of its even and its odd elements.
void transform(const Complex* x, Dim step, Dim n, const std::vector<Complex>& roots, Complex* y) {
  if (n == 1) {
    y[0] = x[0] * Complex{1, 0};  // As in the defining sum, an infinity times 0 makes the other part NaN.
    return;
  }
  const Dim half = n / 2;
  transform(x, 2 * step, half, roots, y);
  transform(x + step, 2 * step, half, roots, y + half);
  for (Dim k = 0; k < half; ++k) {
    const Complex even = y[k];
    const Complex odd = y[half + k] * roots[k * (std::ssize(roots) / half)];
    y[k] = even + odd;
    y[half + k] = even - odd;
  }
}

}  // namespace

Specs Fourier::infer(InputSpecs in) const {
  const Spec& real = in[0];
  require(is_float(real.type), "the real part is {}, expected a float", real.type);
  require(!in[1] || in[1] == real, "the imaginary part is {}, expected {}", in[1], real);
  for (const Dim axis : axes) {
    check_axis(axis, real.rank());
    require(std::has_single_bit(static_cast<std::uint64_t>(real.dim(axis))),
            "axis {} has extent {}, expected a power of two", axis, real.dim(axis));
  }
  return {real, real};
}

double Fourier::work(InputSpecs in, InputSpecs out) const {
  int halvings = 0;
  for (const Dim axis : axes) halvings += std::countr_zero(static_cast<std::uint64_t>(out[0].dim(axis)));
  return linear_work(in, out) + counted_elements(out[0]) * halvings;
}

void Fourier::run(Inputs in, Outputs out) const {
  const Shape& shape = in[0].shape();
  std::vector<double> real_parts = widen<double>(in[0]);
  std::vector<double> imaginary_parts = widen<double>(in[1], shape);
  for (const Dim axis : axes) {
    Array<double, 3> real(around_axis(shape, axis), std::move(real_parts));
    Array<double, 3> imaginary(around_axis(shape, axis), std::move(imaginary_parts));
    const Dim n = shape[axis];
    const std::vector<Complex> roots = roots_of_unity(n, inverse ? 1 : -1);
    std::vector<Complex> x(n);
    std::vector<Complex> y(n);
    for (Dim outer = 0; outer < real.dim(0); ++outer) {
      for (Dim inner = 0; inner < real.dim(2); ++inner) {
        for (Dim j = 0; j < n; ++j) x[j] = {real(outer, j, inner), imaginary(outer, j, inner)};
        transform(x.data(), 1, n, roots, y.data());
        for (Dim k = 0; k < n; ++k) {
          real(outer, k, inner) = 0.0 + y[k].real;  // A sum starts at +0, so it is never -0.
          imaginary(outer, k, inner) = 0.0 + y[k].imaginary;
        }
      }
    }
    real_parts = std::move(real).elements();
    imaginary_parts = std::move(imaginary).elements();
  }
  narrow(real_parts, out[0]);
  narrow(imaginary_parts, out[1]);
}

}  // namespace qref::ops
