// Operators that find the largest, the smallest, the distinct or the best elements.
#include <algorithm>
#include <cmath>
#include <map>

#include "loaders/tflite/op.h"
#include "ops/reduce.h"
#include "quant/elementary.h"
#include "tensor/elements.h"
#include "tensor/float_format.h"

namespace qref::tflite {
namespace {

using enum ElementType;
using ops::Binary;

void set_reduced(const Op& op, Value kept, const Dims& axes) {
  op.set_output(op.flag("keep_dims") ? kept : remove_axes(kept, axes));
}

// (x, axes). The first element stands until another beats it, which none does if either is a NaN.
template <Binary::Function kFunction>
void lower_reduce_extreme(Op& op) {
  const Value x = op.input_like_output();
  if (is_one_of(x.type(), {int8, uint8, int16})) op.check_quantized_like_output();
  const Dims axes = op.input_axes(1, x.rank());
  if (!is_float(x.type())) return set_reduced(op, reduce(kFunction, x, axes), axes);
  const bool is_maximum = kFunction == Binary::maximum;
  const Binary::Function skipping_nan = is_maximum ? Binary::maximum_number : Binary::minimum_number;
  const Value extreme = reduce(skipping_nan, x, axes);
  if (x.size() == 0 || axes.empty()) {
    // With nothing to combine, LiteRT starts from the farthest finite value.
    const Value start = scalar_like(x, is_maximum ? -largest_finite(x.type()) : largest_finite(x.type()));
    return set_reduced(op, binary(skipping_nan, extreme, start), axes);
  }
  Value first = x;
  for (const Dim axis : axes) first = slice(first, axis, 0, 1);
  const Value is_beaten = compare(is_maximum ? ops::Compare::greater : ops::Compare::less, extreme, first);
  set_reduced(op, select(is_beaten, extreme, first), axes);
}

template <Binary::Function kFunction>
void lower_reduce_logic(Op& op) {
  const Value x = op.input_of_type(0, {boolean});
  const Dims axes = op.input_axes(1, x.rank());
  set_reduced(op, reduce(kFunction, x, axes), axes);
}

ElementType index_type(const Op& op, Dim output) {
  const ElementType type = op.output_type(output);
  require(is_one_of(type, {int16, int32, int64}), "output \"{}\" has type {}, expected int16, int32 or int64",
          op.output_tensor(output).name, type);
  return type;
}

// (x, axis). The first of equal values wins, and a NaN only if all are.
template <bool kLargest>
void lower_arg_extreme(Op& op) {
  const Value x = op.input();
  const Dim axis = resolve_axis(op.input_integer(1), x.rank());
  const ops::ArgReduce search{.largest = kLargest, .axis = axis, .type = index_type(op, 0), .ignore_nan = true};
  op.set_output(remove_axes(emit(search, {x}), {axis}));
}

// (x, k) -> (values, indices), along the last axis.
void lower_top_k(Op& op) {
  const Value x = op.input_like_output();
  const Dim k = op.input_integer(1);
  require(0 <= k && k <= x.dim(-1), "k is {}, expected 0 to the last extent of {}", k, x.shape());
  const Values best = emit_all(ops::TopK{.k = k, .axis = x.rank() - 1, .index_type = index_type(op, 1)}, {x});
  op.set_output(best[0], 0);
  op.set_output(best[1], 1);
}

// (x) -> (the distinct values as they first appear, the place of each element among those)
void lower_unique(Op& op) {
  op.input_of_rank(0, 1);
  const Value x = op.input_like_output();
  op.lowering().runner();
  x.builder().spend(x.size());
  Dims firsts;
  Dims places;
  with_wide_type(x.type(), [&]<class T>(T) {
    std::map<T, Dim> seen;
    for (const T value : widen<T>(x.builder().known(x))) {
      if (std::isnan(value)) unpredictable("element {} is a NaN, which has no order", places.size());
      const auto [entry, is_new] = seen.emplace(value, std::ssize(firsts));
      if (is_new) firsts.push_back(std::ssize(places));
      places.push_back(entry->second);
    }
  });
  op.set_output(take(x, 0, firsts), 0);
  op.set_output(cast(constant(x, tensor_of_integers(int64, x.shape(), places)), index_type(op, 1)), 1);
}

struct Candidate {
  Dim index;
  float score;
  float top, left, bottom, right;

  float area() const { return (bottom - top) * (right - left); }
};

// 0 if either has no area.
float intersection_over_union(const Candidate& a, const Candidate& b) {
  if (a.area() <= 0 || b.area() <= 0) return 0;
  const float height = std::max(std::min(a.bottom, b.bottom) - std::max(a.top, b.top), 0.0F);
  const float width = std::max(std::min(a.right, b.right) - std::max(a.left, b.left), 0.0F);
  return height * width / (a.area() + b.area() - height * width);
}

struct Suppression {
  Dim most;
  float iou_threshold;
  float score_threshold;
  float sigma;  ///< If positive, each box that is taken multiplies the others' scores by exp(-IoU^2 / (2 sigma)).
};

// Takes the best candidate, the first among equals, drops or weakens those that overlap it, and repeats.
std::vector<Candidate> suppress(std::vector<Candidate> rest, const Suppression& how, Builder& builder) {
  const auto is_weak = [&](const Candidate& box) { return !(box.score > how.score_threshold); };
  std::vector<Candidate> taken;
  for (std::erase_if(rest, is_weak); !rest.empty() && std::ssize(taken) < how.most; std::erase_if(rest, is_weak)) {
    builder.spend(std::ssize(rest));
    const auto best = std::ranges::max_element(rest, {}, &Candidate::score);
    taken.push_back(*best);
    rest.erase(best);
    for (Candidate& box : rest) {
      const float iou = intersection_over_union(box, taken.back());
      if (how.sigma > 0) box.score *= static_cast<float>(elementary::exp(-0.5F / how.sigma * iou * iou));
      if (iou >= how.iou_threshold) box.score = -HUGE_VALF;
    }
  }
  return taken;
}

// V4: (boxes, scores, max_output_size, iou_threshold, score_threshold) -> (indices, count)
// V5: the same and sigma -> (indices, scores, count)
void lower_non_max_suppression(Op& op) {
  const bool is_v5 = op.input_count() == 6;
  const Dim count = op.input_of_shape(0, {kUnknownExtent, 4}).dim(0);
  op.input_of_shape(1, {count});
  const Value boxes = op.input_of_type(0, {float32});
  const Value scores = op.input_of_type(1, {float32});
  op.lowering().runner();
  const auto real = [&](Dim index) { return static_cast<float>(known_float(op.input_of_type(index, {float32}))); };
  const Suppression how{op.input_integer(2), real(3), real(4), is_v5 ? real(5) : 0};
  require(how.most >= 0, "max_output_size is {}, expected 0 or more", how.most);
  require(!(how.sigma < 0), "sigma is {}, expected 0 or more", how.sigma);
  check_limits({int64, {how.most}}, op.lowering().limits());
  boxes.builder().spend(checked_add(how.most, boxes.size()));

  const std::vector<Tensor> given = op.lowering().tensors({boxes, scores});
  std::vector<Candidate> candidates;
  for (Dim i = 0; i < count; ++i) {
    const float* corners = given[0].data<float>() + 4 * i;  // (y, x) of two opposite ones.
    candidates.push_back({i, given[1].data<float>()[i], std::min(corners[0], corners[2]),
                          std::min(corners[1], corners[3]), std::max(corners[0], corners[2]),
                          std::max(corners[1], corners[3])});
  }
  const std::vector<Candidate> taken = suppress(std::move(candidates), how, boxes.builder());
  Dims indices(how.most);
  std::vector<double> final_scores(how.most);
  for (std::size_t k = 0; k < taken.size(); ++k) {
    indices[k] = taken[k].index;
    final_scores[k] = taken[k].score;
  }
  op.set_output(constant(boxes, tensor_of_integers(int32, {how.most}, indices)), 0);
  if (is_v5) op.set_output(constant(boxes, tensor_of_floats(float32, {how.most}, final_scores)), 1);
  op.set_output(constant(boxes, tensor_of_integers(int32, {}, {std::ssize(taken)})), op.output_count() - 1);
}

}  // namespace

Rows ordering_rows() {
  return {
      {"ARG_MAX", 2, 1, lower_arg_extreme<true>, "ArgMaxOptions"},
      {"ARG_MIN", 2, 1, lower_arg_extreme<false>, "ArgMinOptions"},
      {"NON_MAX_SUPPRESSION_V4", 5, 2, lower_non_max_suppression},
      {"NON_MAX_SUPPRESSION_V5", 6, 3, lower_non_max_suppression},
      {"REDUCE_ALL", 2, 1, lower_reduce_logic<Binary::minimum>, "ReducerOptions"},
      {"REDUCE_ANY", 2, 1, lower_reduce_logic<Binary::maximum>, "ReducerOptions"},
      {"REDUCE_MAX", 2, 1, lower_reduce_extreme<Binary::maximum>, "ReducerOptions"},
      {"REDUCE_MIN", 2, 1, lower_reduce_extreme<Binary::minimum>, "ReducerOptions"},
      {"TOPK_V2", 2, 2, lower_top_k},
      {"UNIQUE", 1, 2, lower_unique, "UniqueOptions"},
  };
}

}  // namespace qref::tflite
