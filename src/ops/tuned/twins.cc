#include "ops/tuned/twins.h"

#include "ops/gelu.h"
#include "ops/movement.h"
#include "ops/pool.h"
#include "ops/products.h"
#include "ops/quantized_lstm.h"
#include "ops/reduce.h"
#include "ops/rnn.h"

namespace qref::tuned {
namespace {

/// Whether a sum that never leaves its type is just the sum.
bool is_plain_sum(ops::Accumulation accumulation) {
  using enum ops::Accumulation;
  return accumulation == total_fits || accumulation == every_sum_fits || accumulation == wraps ||
         accumulation == saturates;
}

/// A broadcast is a tiling of the axes of extent 1.
Twin broadcast_twin(Site site) {
  Shape& shape = site.in[0].shape;
  Dims multiples = site.out[0].shape;
  shape.insert(shape.begin(), multiples.size() - shape.size(), 1);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) multiples[axis] /= shape[axis];
  return tile_twin(multiples, site);
}

}  // namespace

Twin twin_of(const ops::Operator& op, const Site& site) {
  if (const auto* gelu = op.as<ops::Gelu>()) return gelu_twin(*gelu, site);
  if (const auto* rnn = op.as<ops::Rnn>()) return rnn_twin(*rnn, site);
  if (const auto* lstm = op.as<ops::QuantizedLstm>()) return quantized_lstm_twin(*lstm, site);
  if (const auto* tile = op.as<ops::Tile>()) return tile_twin(tile->multiples, site);
  if (const auto* transpose = op.as<ops::Transpose>()) return transpose_twin(transpose->permutation, site);
  if (const auto* binary = op.as<ops::Binary>()) return binary_twin(*binary, site);
  if (const auto* reduce = op.as<ops::Reduce>()) return reduce_twin(*reduce, site);
  if (op.as<ops::Clamp>()) return clamp_twin(site);
  if (op.as<ops::Broadcast>()) return broadcast_twin(site);
  if (is_requantization(op)) return requantize_twin(op, site);
  return product_twin(op, site, {});
}

Twin product_twin(const ops::Operator& op, const Site& site, const Requantizer& after) {
  if (const auto* mat_mul = op.as<ops::MatMul>()) {
    return is_plain_sum(mat_mul->accumulation) ? mat_mul_twin(*mat_mul, site, after) : Twin{};
  }
  if (const auto* pool = op.as<ops::Pool>()) return pool_twin(*pool, site, after);
  if (const auto* conv = op.as<ops::Conv>(); conv && is_plain_sum(conv->accumulation)) {
    Twin depthwise = depthwise_twin(*conv, site, after);
    return depthwise.run ? depthwise : conv_twin(*conv, site, after);
  }
  return {};
}

}  // namespace qref::tuned
