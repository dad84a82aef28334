#include "ops/multinomial.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "quant/elementary.h"
#include "tensor/elements.h"
#include "tensor/error.h"

namespace qref::ops {
namespace {

std::uint32_t low(std::uint64_t x) { return static_cast<std::uint32_t>(x); }
std::uint32_t high(std::uint64_t x) { return static_cast<std::uint32_t>(x >> 32); }

// In [0, 1).
double uniform(const Dims& seeds, Dim draw) {
  const auto words =
      philox({low(draw / 2), high(draw / 2), low(seeds[1]), high(seeds[1])}, {low(seeds[0]), high(seeds[0])});
  const std::size_t first = draw % 2 == 0 ? 0 : 2;
  return static_cast<double>(std::uint64_t{words[first] & 0xFFFFF} << 32 | words[first + 1]) * 0x1p-52;
}

std::vector<double> running_weights(std::span<const double> logits) {
  double largest = std::numeric_limits<double>::lowest();
  for (const double logit : logits) {
    if (std::isfinite(logit)) largest = std::max(largest, logit);
  }
  std::vector<double> sums;
  double total = 0;
  for (const double logit : logits) {
    if (std::isfinite(logit)) total += elementary::exp(logit - largest);
    sums.push_back(total);
  }
  return sums;
}

}  // namespace

std::array<std::uint32_t, 4> philox(std::array<std::uint32_t, 4> counter, std::array<std::uint32_t, 2> key) {
  for (int round = 0; round < 10; ++round) {
    const std::uint64_t a = std::uint64_t{0xD2511F53} * counter[0];
    const std::uint64_t b = std::uint64_t{0xCD9E8D57} * counter[2];
    counter = {high(b) ^ counter[1] ^ key[0], low(b), high(a) ^ counter[3] ^ key[1], low(a)};
    key = {key[0] + 0x9E3779B9, key[1] + 0xBB67AE85};
  }
  return counter;
}

Specs Multinomial::infer(InputSpecs in) const {
  require(in[0].rank() == 2 && in[0].dim(1) > 0, "the logits have shape {}, expected [batches, classes]", in[0].shape);
  require(in[1].shape == Shape{2}, "the seeds have shape {}, expected [2]", in[1].shape);
  return {{ElementType::int32, {in[0].dim(0), samples}}};
}

void Multinomial::run(Inputs in, Outputs out) const {
  const std::vector<double> logits = widen<double>(in[0]);
  const Dims seeds = widen<std::int64_t>(in[1]);
  const Dim classes = in[0].dim(1);
  for (Dim row = 0; row < in[0].dim(0); ++row) {
    const std::vector<double> sums = running_weights(std::span(logits).subspan(row * classes, classes));
    if (sums.back() == 0) unpredictable("row {} has no finite logit, so no class can be drawn", row);
    for (Dim draw = row * samples; draw < (row + 1) * samples; ++draw) {
      const auto drawn = std::ranges::upper_bound(sums, uniform(seeds, draw) * sums.back());
      writable<std::int32_t>(out[0])[draw] = static_cast<std::int32_t>(drawn - sums.begin());
    }
  }
}

}  // namespace qref::ops
