#include <cmath>
#include <limits>

#include "io/literal.h"
#include "qref/files.h"
#include "tensor/boundary.h"
#include "tensor/elements.h"
#include "tensor/error.h"

namespace qref {
namespace {

template <class A, class B>
bool same_value(A a, B b) {
  if constexpr (std::is_integral_v<A> && std::is_integral_v<B>) {
    return std::cmp_equal(a, b);
  } else if constexpr (std::is_integral_v<A>) {
    // Past 2^53 a comparison as doubles would round a, so b is made an integer, if A has room for it.
    const double past_highest = std::ldexp(1, std::numeric_limits<A>::digits);
    return static_cast<double>(a) == b && b < past_highest && a == static_cast<A>(b);
  } else {
    return a == static_cast<double>(b) || (std::isnan(a) && std::isnan(b));
  }
}

Tensor converted(const Tensor& tensor, const TensorInfo& wanted) {
  if (is_float(tensor.type()) && !is_float(wanted.type)) {
    const char* advice =
        wanted.quantization ? ": it is quantized, so give the stored integers, round(real / scale) + zero point" : "";
    usage_error("\"{}\" is given {}, expected {}{}", wanted.name, tensor.type(), wanted.type, advice);
  }
  Tensor result = allocate(wanted.type, tensor.shape());
  with_wide_type(tensor.type(), [&]<class From>(From) {
    const std::vector<From> before = widen<From>(tensor);
    narrow(before, result);
    with_wide_type(wanted.type, [&]<class To>(To) {
      const std::vector<To> after = widen<To>(result);
      for (Dim i = 0; i < tensor.size(); ++i) {
        if (same_value(before[i], after[i])) continue;
        if (wanted.is_unsigned && before[i] >= 0 &&
            static_cast<double>(before[i]) < std::ldexp(1, bit_width(wanted.type)))
          continue;
        usage_error("\"{}\" is given {} whose element {} is {}, which its type, {}, cannot hold exactly", wanted.name,
                    tensor.type(), coordinates(i, tensor.shape()), element_text(tensor, i), wanted.type);
      }
    });
  });
  return result;
}

}  // namespace

Result<Tensor> conform(const Tensor& tensor, const TensorInfo& wanted) noexcept {
  return guarded([&] {
    if (!tensor) usage_error("\"{}\" is given no tensor, expected {}", wanted.name, describe(wanted));
    Tensor result = wanted.shape == Shape{} && tensor.shape() == Shape{1} ? reshaped(tensor, {}) : tensor;
    if (!matches(result.shape(), wanted.shape)) {
      usage_error("\"{}\" is given {}, expected {}", wanted.name, spec_of(tensor), describe(wanted));
    }
    return wanted.type == ElementType::undefined || wanted.type == result.type() ? result : converted(result, wanted);
  });
}

}  // namespace qref
