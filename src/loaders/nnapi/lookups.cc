// Operations that pick rows or classes: by index, by key or at random.
#include <algorithm>

#include "loaders/nnapi/op.h"
#include "ops/indexing.h"
#include "ops/multinomial.h"
#include "tensor/elements.h"

namespace qref::nnapi {
namespace {

using enum OperationType;

void lower_gather(Op& op) {
  const Value x = op.input("x");
  op.set_raw_output("y", emit(ops::Gather{.axis = op.axis("axis", x.rank())}, {x, op.input("indices")}), "x");
}

void lower_embedding_lookup(Op& op) {
  const Value values = op.input("values");
  if (values.rank() < 2)
    invalid("{} has shape {}, expected a rank of at least 2", op.describe("values"), values.shape());
  op.set_raw_output("y", emit(ops::Gather{}, {values, op.input_of_rank("lookups", 1)}), "values");
}

// A miss gives a row of stored zeros, whatever the zero point.
void lower_hashtable_lookup(Op& op) {
  const Value values = op.input("values");
  const Dims keys = op.integers("keys", values.dim(0));
  if (const auto stray = std::ranges::is_sorted_until(keys); stray != keys.end()) {
    invalid("{} has {} after {}, expected ascending order", op.describe("keys"), *stray, *(stray - 1));
  }
  Dims rows;
  Dims hits;
  for (const Dim lookup : op.integers("lookups")) {
    const auto [first, last] = std::equal_range(keys.begin(), keys.end(), lookup);
    if (last - first > 1) unpredictable("{} has the key {} more than once", op.describe("keys"), lookup);
    rows.push_back(first == last ? 0 : first - keys.begin());
    hits.push_back(last - first);
  }
  const Value hit = constant(values, tensor_of_integers(ElementType::boolean, {std::ssize(hits)}, hits));
  const Value found = take(values, 0, rows);
  op.set_raw_output("y", select(along_axis(hit, 0, values.rank()), found, scalar_like(values, 0)), "values");
  op.require_quantization("hits", 1, 0);
  op.set_output("hits", cast(hit, ElementType::uint8));
}

void lower_random_multinomial(Op& op) {
  const ops::Multinomial draw{.samples = op.integer_from("samples", 0)};
  op.set_output("y", emit(draw, {op.input_of_rank("logits", 2), op.input_of_shape("seeds", {2})}));
}

}  // namespace

Rows lookup_rows() {
  return {
      {GATHER, kNumbers, "x:T axis indices:TENSOR_INT32 -> y:T", lower_gather},
      {EMBEDDING_LOOKUP, kNumbers, "lookups:TENSOR_INT32 values:T -> y:T", lower_embedding_lookup},
      {HASHTABLE_LOOKUP, kInt32 | kUint8 | OperandType::TENSOR_FLOAT32,
       "lookups:TENSOR_INT32 keys:TENSOR_INT32 values:T -> y:T hits:TENSOR_QUANT8_ASYMM", lower_hashtable_lookup},
      {RANDOM_MULTINOMIAL, kFloats, "logits:T samples seeds:TENSOR_INT32 -> y:TENSOR_INT32", lower_random_multinomial},
  };
}

}  // namespace qref::nnapi
