// Elementary functions in binary64 that give the same bits on every host, which the C library's do not.
// Each is within 1 ulp over all of binary64, but for erfc (1.5), softplus (2) and sigmoid (2.5).
// sqrt, fma, floor, ldexp and the like are exact, so <cmath> serves for them.
#pragma once

namespace qref::elementary {

double exp(double x);
double expm1(double x);
double log(double x);
double log1p(double x);
double log2(double x);
double pow(double x, double y);
double sin(double x);
double cos(double x);
double tan(double x);
double asin(double x);
double acos(double x);
double atan(double x);
double sinh(double x);
double cosh(double x);
double tanh(double x);
double asinh(double x);
double acosh(double x);
double atanh(double x);
double erf(double x);
double erfc(double x);

/// 1 / (1 + exp(-x))
double sigmoid(double x);

/// log(1 + exp(x)), without overflow.
double softplus(double x);

}  // namespace qref::elementary
