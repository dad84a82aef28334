// The parent's own copies of inline functions, as -ffast-math leaves them: here isnan is always false.
// The linker prefers them to any that qref has.
#include <algorithm>
#include <cmath>

template <class T>
T use_inline_functions(T x, T y) {
  const bool special = std::isnan(x) || std::isinf(x) || !std::isfinite(x) || std::signbit(x);
  return special ? std::max(x, y) : std::clamp(std::abs(x), std::min(x, y), std::max(x, y));
}

template float use_inline_functions(float, float);
template double use_inline_functions(double, double);
