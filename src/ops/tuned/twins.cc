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
Twin broadcast_twin(Slot slot) {
  Shape& shape = slot.in[0].shape;
  Dims multiples = slot.out[0].shape;
  shape.insert(shape.begin(), multiples.size() - shape.size(), 1);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) multiples[axis] /= shape[axis];
  return tile_twin(multiples, slot);
}

}  // namespace

Twin twin_of(const ops::Operator& op, const Slot& slot) {
  if (const auto* gelu = op.as<ops::Gelu>()) return gelu_twin(*gelu, slot);
  if (const auto* rnn = op.as<ops::Rnn>()) return rnn_twin(*rnn, slot);
  if (const auto* lstm = op.as<ops::QuantizedLstm>()) return quantized_lstm_twin(*lstm, slot);
  if (const auto* tile = op.as<ops::Tile>()) return tile_twin(tile->multiples, slot);
  if (const auto* transpose = op.as<ops::Transpose>()) return transpose_twin(transpose->permutation, slot);
  if (const auto* binary = op.as<ops::Binary>()) return binary_twin(*binary, slot);
  if (const auto* reduce = op.as<ops::Reduce>()) return reduce_twin(*reduce, slot);
  if (op.as<ops::Clamp>()) return clamp_twin(slot);
  if (op.as<ops::Broadcast>()) return broadcast_twin(slot);
  if (is_requantization(op)) return requantize_twin(op, slot);
  return product_twin(op, slot, {});
}

Twin product_twin(const ops::Operator& op, const Slot& slot, const Requantizer& after) {
  if (const auto* mat_mul = op.as<ops::MatMul>()) {
    return is_plain_sum(mat_mul->accumulation) ? mat_mul_twin(*mat_mul, slot, after) : Twin{};
  }
  if (const auto* pool = op.as<ops::Pool>()) return pool_twin(*pool, slot, after);
  if (const auto* conv = op.as<ops::Conv>(); conv && is_plain_sum(conv->accumulation)) {
    Twin depthwise = depthwise_twin(*conv, slot, after);
    return depthwise.run ? depthwise : conv_twin(*conv, slot, after);
  }
  return {};
}

}  // namespace qref::tuned
