#include "qref/compare.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>

#include "io/literal.h"
#include "tensor/boundary.h"
#include "tensor/elements.h"
#include "tensor/error.h"
#include "verify/compare/differences.h"

namespace qref {
namespace {

constexpr std::size_t kListed = 10;

// Differences up to 3 have a bin each. Larger ones share it with those of their bit length: 4..7, 8..15 and so on.
HistogramBin bin_of(std::int64_t steps) {
  const std::int64_t size = std::abs(steps);
  if (size < 4) return {steps, steps};
  const auto low = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(size)));
  return steps > 0 ? HistogramBin{low, low - 1 + low} : HistogramBin{-(low - 1 + low), -low};
}

Comparison compare_elements(const Tensor& actual, const Tensor& expected, const Tolerance& tolerance) {
  Comparison result{.type = expected.type(), .elements = expected.size()};
  if (!expected || spec_of(actual) != spec_of(expected)) {
    result.problem = text("the tensor is {}, expected {}", spec_of(actual), spec_of(expected));
    return result;
  }
  const std::vector<Difference> all = differences(actual, expected, tolerance);
  std::map<std::int64_t, HistogramBin> bins;
  double total_error = 0;
  Dim finite = 0;
  for (Dim i = 0; i < std::ssize(all); ++i) {
    const Difference& d = all[i];
    result.different += d.identical ? 0 : 1;
    result.mismatches += d.passes ? 0 : 1;
    if (!d.passes && result.first.size() < kListed) {
      result.first.push_back({coordinates(i, expected.shape()), element_text(actual, i), element_text(expected, i)});
    }
    if (std::isnan(d.error)) continue;
    const HistogramBin bin = bin_of(d.steps);
    ++bins.try_emplace(bin.low, bin).first->second.count;
    if (std::isinf(d.error)) continue;
    total_error += d.error;
    ++finite;
    result.largest_error = std::max(result.largest_error, std::abs(d.error));
  }
  for (const auto& [low, bin] : bins) result.histogram.push_back(bin);
  result.bias = finite > 0 ? total_error / static_cast<double>(finite) : 0;
  result.passed =
      static_cast<double>(result.mismatches) <= tolerance.mismatch_share * static_cast<double>(result.elements) &&
      (!tolerance.bias || std::abs(result.bias) <= *tolerance.bias);
  return result;
}

template <class Work>
Comparison or_problem(Work&& work) noexcept {
  Result<Comparison> result = guarded(work);
  return result.ok() ? *std::move(result) : Comparison{.problem = result.status().reason};
}

}  // namespace

Tolerance Tolerance::nnapi(ElementType type) noexcept {
  if (type == ElementType::float16) return {.absolute = 5 * 0x1p-10, .relative = 5 * 0x1p-10};
  if (is_float(type)) return {.absolute = 1e-5, .relative = 5 * 0x1p-23};
  return type == ElementType::boolean ? Tolerance() : Tolerance{.steps = 1};
}

Tolerance Tolerance::onnx(ElementType type) noexcept {
  return is_float(type) ? Tolerance{.absolute = 1e-7, .relative = 1e-3} : Tolerance();
}

Comparison compare(const Tensor& actual, const Tensor& expected, const Tolerance& tolerance) noexcept {
  return or_problem([&] { return compare_elements(actual, expected, tolerance); });
}

Comparison compare(const void* actual, std::size_t byte_size, const Tensor& expected,
                   const Tolerance& tolerance) noexcept {
  return or_problem([&] {
    return compare_elements(unwrap(Tensor::copy(expected.type(), expected.shape(), actual, byte_size)), expected,
                            tolerance);
  });
}

std::string Comparison::report() const {
  if (!problem.empty()) return problem;
  if (different == 0) return text("all {} elements are identical", elements);
  std::string out = text("{} of {} elements differ", different, elements);
  if (mismatches != different) out += text(", {} of them beyond the tolerance", mismatches);
  out += text("; largest error {:g}, bias {:+.4g}", largest_error, bias);
  for (std::size_t k = 0; k < std::min<std::size_t>(first.size(), 3); ++k) {
    out += text("\n  at {}: {}, expected {}", first[k].coordinates, first[k].actual, first[k].expected);
  }
  std::vector<std::string> bins;
  for (const auto& [low, high, count] : histogram) {
    bins.push_back(low == 0      ? text("0: {}", count)
                   : low == high ? text("{:+}: {}", low, count)
                                 : text("{:+}..{:+}: {}", low, high, count));
  }
  return bins.empty() ? out : out + text("\n  differences in {}: {}", is_float(type) ? "ULP" : "steps", bins);
}

}  // namespace qref
