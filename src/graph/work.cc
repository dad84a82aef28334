#include "graph/work.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "ops/fourier.h"
#include "ops/gru.h"
#include "ops/lstm.h"
#include "ops/pool.h"
#include "ops/products.h"
#include "ops/quantized_lstm.h"
#include "ops/regions.h"
#include "ops/rnn.h"
#include "tensor/error.h"

namespace qref {
namespace {

// Counts are in binary64, which cannot overflow here and is exact up to 2^53.

// So that the limit also bounds a loop over very many small nodes.
constexpr double kWorkToStart = 256;

// A kernel may walk the other axes of an empty tensor, so an extent of 0 counts as 1.
double extent(const Spec& spec, Dim axis) { return static_cast<double>(std::max<Dim>(spec.dim(axis), 1)); }

double elements(const Spec& spec) {
  double count = spec ? 1 : 0;
  for (Dim axis = 0; axis < spec.rank(); ++axis) count *= extent(spec, axis);
  return count;
}

const ops::Window* pooling_window(const ops::Operator& op) {
  if (const auto* pool = op.as<ops::Pool>()) return &pool->window;
  if (const auto* sum = op.as<ops::StepwiseSum>()) return &sum->window;
  if (const auto* arg_max = op.as<ops::ArgMaxPool>()) return &arg_max->window;
  return nullptr;
}

// Taps in the padding are never visited.
double taps(const ops::Window& window, const Spec& image) {
  double count = 1;
  for (Dim axis = 0; axis < std::ssize(window); ++axis) {
    count *= std::min(static_cast<double>(window[axis].size), extent(image, axis + 1));
  }
  return count;
}

// Along one axis of a bin, if the region is the whole image.
double pixels_in_bin(const Spec& image, const Spec& pooled, Dim axis) {
  return std::ceil(extent(image, axis) / extent(pooled, axis)) + 1;
}

// Each row of x meets each weight once, and the weights are among the operands from `first` on.
double recurrent_terms(ops::InputSpecs in, std::size_t first) {
  const double rows = elements(in[0]) / extent(in[0], in[0].rank() - 1);
  double weights = 0;
  for (std::size_t k = first; k < in.size(); ++k) {
    const bool is_state = first == ops::Lstm::In::kInputWeights &&
                          (k == ops::Lstm::In::kInitialHidden || k == ops::Lstm::In::kInitialCell);
    if (in[k].rank() == 2 && !is_state) weights += elements(in[k]);
  }
  return rows * weights;
}

// Of the operators whose time grows faster than their operands and results.
double terms(const ops::Operator& op, ops::InputSpecs in, const Spec& result) {
  const double results = elements(result);
  if (op.as<ops::MatMul>() != nullptr) return results * extent(in[0], in[0].rank() - 1);
  if (op.as<ops::Conv>() != nullptr || op.as<ops::TransposeConv>() != nullptr) {
    return results * elements(in[1]) / extent(in[1], 0);
  }
  if (const ops::Window* window = pooling_window(op)) return results * taps(*window, in[0]);
  if (op.as<ops::Rnn>() != nullptr || op.as<ops::Gru>() != nullptr || op.as<ops::Lstm>() != nullptr) {
    return recurrent_terms(in, ops::Lstm::In::kInputWeights);
  }
  if (op.as<ops::QuantizedLstm>() != nullptr) return recurrent_terms(in, ops::QuantizedLstm::In::kInputWeights);
  if (const auto* fourier = op.as<ops::Fourier>()) {
    int halvings = 0;
    for (const Dim axis : fourier->axes) halvings += std::countr_zero(static_cast<std::uint64_t>(result.dim(axis)));
    return results * halvings;
  }
  if (const auto* align = op.as<ops::RoiAlign>()) {
    const auto samples = [&](Dim given, Dim axis) {
      return given > 0 ? static_cast<double>(given) : pixels_in_bin(in[0], result, axis);
    };
    return results * 4 * samples(align->samples_y, 1) * samples(align->samples_x, 2);
  }
  if (op.as<ops::RoiMaxPool>() != nullptr) {
    return results * pixels_in_bin(in[0], result, 1) * pixels_in_bin(in[0], result, 2);
  }
  return 0;
}

}  // namespace

Dim work_of(const ops::Operator& op, ops::InputSpecs in, ops::InputSpecs out) {
  double work = kWorkToStart + (out.empty() ? 0 : terms(op, in, out[0]));
  for (const Spec& operand : in) work += elements(operand);
  for (const Spec& result : out) work += elements(result);
  return work < 0x1p63 ? static_cast<Dim>(work) : std::numeric_limits<Dim>::max();
}

void WorkBudget::spend(Dim work) {
  if (work > limit_ - spent_) {
    past_limit(Limit::work, "{} more elements and terms, after {}, are past the work limit of {}", work, spent_,
               limit_);
  }
  spent_ += work;
}

}  // namespace qref
