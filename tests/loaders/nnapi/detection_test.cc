#include <cmath>

#include "models.h"
#include "support/catch.h"

namespace qref::test {
namespace {

Arg eighths(const Shape& shape, const Numbers& values = {}) { return {TENSOR_QUANT16_ASYMM, shape, values, 0.125}; }

Arg boxes(std::initializer_list<Numbers> rows, Shape shape = {}) {
  Numbers all;
  for (const Numbers& row : rows) all.insert(all.end(), row.begin(), row.end());
  return f32(shape.empty() ? Shape{std::ssize(rows), 4} : std::move(shape), all);
}

Arg scores(const Numbers& values) { return f32({std::ssize(values)}, values); }
Arg indices(const Numbers& values) { return i32({std::ssize(values)}, values); }

TEST_CASE("NNAPI ROI_ALIGN and ROI_POOLING") {
  const Arg ramp = f32({1, 2, 2, 1}, {0, 10, 20, 30});  // 10 x + 20 y
  const Arg quantized_ramp = u8({1, 2, 2, 1}, {100, 110, 120, 130}, 1, 100);
  const Arg region = boxes({{0, 0, 2, 2}});
  const Arg quantized_region = eighths({1, 4}, {0, 0, 16, 16});
  const Arg first = indices({0});
  const Numbers pixels{1, 5, 2, 7, 3, 4};
  check_examples({
      // One sample in each bin, at (1/4, 1/2) and (3/4, 1/2).
      {ROI_ALIGN, {ramp, region, first, 1, 2, 2.0, 2.0, 1, 1, false}, {f32({1, 1, 2, 1}, {12.5, 17.5})}},
      // Two samples each way, at 1/2 and at the edge.
      {ROI_ALIGN,
       {f32({1, 1, 2, 2}, {0, 10, 20, 30}), region, first, 1, 1, 1.0, 1.0, 0, 0, true},
       {f32({1, 1, 1, 1}, {22.5})}},
      // The weights 1/8 and 3/8 become 32 and 96. So the sums are 3200 and 4480, and times 8 / 255 100.4 and 140.5.
      {ROI_ALIGN,
       {quantized_ramp, quantized_region, first, 1, 2, 2.0, 2.0, 0, 1, false},
       {u8({1, 1, 2, 1}, {103, 144}, 0.125, 3)}},
      // Columns 1 to 3, of which the last is outside.
      {ROI_POOLING,
       {f32({1, 2, 3, 1}, pixels), boxes({{0.5, 0, 3, 1}}), first, 1, 3, 1.0, 1.0, false},
       {f32({1, 1, 3, 1}, {5, 4, 0})}},
      {ROI_POOLING,
       {i8({1, 1, 2, 3}, pixels, 1, -9), eighths({1, 4}, {8, 0, 24, 8}), first, 1, 3, 1.0, 1.0, true},
       {i8({1, 1, 1, 3}, {5, 4, -9}, 1, -9)}},
  });
  const Args y{f32({1, 1, 1, 1})};
  check_refusals({
      {ROI_ALIGN, {ramp, boxes({{0, 0, 3, 2}}), first, 1, 1, 1.0, 1.0, 1, 1, false}, y, "x / stride"},
      {ROI_ALIGN, {ramp, boxes({{0, 2, 2, 1}}), first, 1, 1, 1.0, 1.0, 1, 1, false}, y, "a width or height"},
      {ROI_ALIGN, {ramp, region, indices({1}), 1, 1, 1.0, 1.0, 1, 1, false}, y, "batch index 1"},
      {ROI_ALIGN, {ramp, region, first, 1, 1, 0.0, 1.0, 1, 1, false}, y, "expected more than 0"},
      {ROI_ALIGN,
       {ramp, region, first, 1, 1, 1.0, 1.0, INT32_MAX, INT32_MAX, false},
       y,
       "work limit",
       Verdict::unsupported},
      {ROI_ALIGN,
       {quantized_ramp, quantized_region, first, 1, 1, 1.0, 1.0, 1, 1, false},
       {u8({1, 1, 1, 1}, {}, 0.001)},
       "expected between 0 and 1"},
      {ROI_POOLING,
       {quantized_ramp, {TENSOR_QUANT16_ASYMM, {1, 4}, {}, 1}, first, 1, 1, 1.0, 1.0, false},
       {u8({1, 1, 1, 1})},
       "expected 0.125 and 0"},
  });
}

TEST_CASE("NNAPI HEATMAP_MAX_KEYPOINT") {
  const Arg box = boxes({{0, 10, 12, 16}});
  check_examples({
      // 10 - (x - 1.25)^2 - 2 (y - 1)^2, whose peak is (1.75 / 3, 1.5 / 3) of the way across the box.
      {HEATMAP_MAX_KEYPOINT,
       {f32({1, 3, 3, 1}, {6.4375, 7.9375, 7.4375, 8.4375, 9.9375, 9.4375, 6.4375, 7.9375, 7.4375}), box, false},
       {f32({1, 1}, {10}), f32({1, 1, 2}, {7, 13})}},
      // Along the diagonal the fit is d / 2 - d^2 / 8. The move to d = 2 is cut to 1.5.
      {HEATMAP_MAX_KEYPOINT,
       {f32({1, 1, 3, 3}, {-0.5, -1, -3, -1, 0, -0.5, -3, -0.5, 0}), box, true},
       {f32({1, 1}, {0.46875}), f32({1, 1, 2}, {12, 16})}},
      // A flat map keeps its first pixel. The score, 2.5 - 8, is rounded after the zero point is added.
      {HEATMAP_MAX_KEYPOINT,
       {i8({1, 2, 2, 1}, {5, 5, 5, 5}), eighths({1, 4}, {0, 0, 64, 32}), false},
       {i8({1, 1}, {-6}, 2, -8), eighths({1, 1, 2}, {16, 8})}},
  });
  check_refusals({{HEATMAP_MAX_KEYPOINT, {f32({1, 2, 3, 1}), box, false}, {f32({1, 1}), f32({1, 1, 2})}, "square"}});
}

TEST_CASE("NNAPI AXIS_ALIGNED_BBOX_TRANSFORM") {
  // The box has its centre at (4, 3) and is 4 x 2. The second image is 7 wide.
  const Arg box = boxes({{2, 2, 6, 4}});
  const Arg sizes = f32({2, 2}, {1, 1, 10, 7});
  check_examples({
      {AXIS_ALIGNED_BBOX_TRANSFORM,
       {box, f32({1, 8}, {0.5, -1, 0, 0, 0, 0, 0, std::log(2)}), indices({1}), sizes},
       {f32({1, 8}, {4, 0, 7, 2, 2, 1, 6, 5})}},
      {AXIS_ALIGNED_BBOX_TRANSFORM,
       {eighths({1, 4}, {16, 16, 48, 32}), u8({1, 4}, {11, 6, 10, 10}, 0.5, 10), indices({0}),
        eighths({1, 2}, {80, 56})},
       {eighths({1, 4}, {32, 0, 56, 0})}},
  });
  check_refusals({
      {AXIS_ALIGNED_BBOX_TRANSFORM, {box, f32({1, 5}), indices({0}), sizes}, {box}, "4 columns for each class"},
      {AXIS_ALIGNED_BBOX_TRANSFORM, {box, f32({1, 4}), indices({2}), sizes}, {box}, "index"},
  });
}

TEST_CASE("NNAPI BOX_WITH_NMS_LIMIT") {
  const Numbers background(4);
  const Numbers a{0, 0, 4, 4};
  const Numbers b{0, 0, 4, 3};  // Three quarters of a.
  const Numbers c{8, 8, 9, 9};
  const auto inputs = [&](const Numbers& batches, double threshold, int limit, int kernel) {
    return Args{f32({3, 2}, {1, 0.9, 1, 0.8, 1, 0.5}),
                boxes({background, a, background, b, background, c}, {3, 8}),
                indices(batches),
                threshold,
                limit,
                kernel,
                0.75,
                0.5625,
                0.1};
  };
  const auto outputs = [](const Numbers& kept, const Arg& kept_boxes, const Numbers& batches) {
    return Args{scores(kept), kept_boxes, indices(Numbers(kept.size(), 1)), indices(batches)};
  };
  const Numbers one_image{0, 0, 0};
  check_examples({
      {BOX_WITH_NMS_LIMIT, inputs(one_image, 0, -1, 0), outputs({0.9, 0.5}, boxes({a, c}), {0, 0})},
      {BOX_WITH_NMS_LIMIT, inputs(one_image, 0, -1, 1), outputs({0.9, 0.5, 0.8 / 4}, boxes({a, c, b}), one_image)},
      {BOX_WITH_NMS_LIMIT, inputs(one_image, 0, -1, 2),
       outputs({0.9, 0.5, 0.8 / std::exp(1)}, boxes({a, c, b}), one_image)},
      {BOX_WITH_NMS_LIMIT, inputs(one_image, 0.5, -1, 0), outputs({0.9}, boxes({a}), {0})},
      {BOX_WITH_NMS_LIMIT, inputs({2, 5, 5}, 0, 1, 0), outputs({0.9, 0.8}, boxes({a, b}), {2, 5})},
      {BOX_WITH_NMS_LIMIT, inputs(one_image, 1, -1, 0), outputs({}, boxes({}), {})},
      // Taking the last box swaps it with the first, so that of the two equal ones the second comes first.
      {BOX_WITH_NMS_LIMIT,
       {u8({3, 2}, {0, 7, 0, 7, 0, 9}),
        eighths({3, 8}, {0, 0, 0, 0, 0, 0, 1, 1, 0, 0, 0, 0, 2, 2, 3, 3, 0, 0, 0, 0, 4, 4, 5, 5}), indices(one_image),
        0.0, -1, 0, 0.5, 1.0, 0.1},
       {u8({3}, {9, 7, 7}), eighths({3, 4}, {4, 4, 5, 5, 2, 2, 3, 3, 0, 0, 1, 1}), indices({1, 1, 1}),
        indices(one_image)}},
  });
  check_refusals({
      {BOX_WITH_NMS_LIMIT, inputs(one_image, 0, -1, 3), outputs({}, boxes({}), {}), "expected from 0 to 2"},
      {BOX_WITH_NMS_LIMIT,
       {f32({1, 1}), boxes({a}), indices({0}), 0.0, -1, 0, 0.5, 1.0, 0.1},
       outputs({}, boxes({}), {}),
       "the background and at least one more"},
  });
}

TEST_CASE("NNAPI GENERATE_PROPOSALS") {
  // One anchor at three positions. Neighbours overlap by 3/5 of their union.
  const Numbers left{0, 0, 4, 4};
  const Numbers middle{1, 0, 5, 4};
  const Numbers right{2, 0, 6, 4};
  const auto inputs = [&](double image_width, int candidates, int proposals, double overlap,
                          const Shape& deltas = {1, 1, 3, 4}) {
    return Args{f32({1, 1, 3, 1}, {0.25, 1, 0.5}),
                f32(deltas),
                boxes({left}),
                f32({1, 2}, {10, image_width}),
                7.0,
                1.0,
                candidates,
                proposals,
                overlap,
                3.0,
                false};
  };
  const auto outputs = [](const Numbers& kept, const Arg& kept_boxes) {
    return Args{scores(kept), kept_boxes, indices(Numbers(kept.size()))};
  };
  check_examples({
      {GENERATE_PROPOSALS, inputs(10, -1, -1, 0.7), outputs({1, 0.5, 0.25}, boxes({middle, right, left}))},
      {GENERATE_PROPOSALS, inputs(10, -1, -1, 0.6), outputs({1}, boxes({middle}))},
      {GENERATE_PROPOSALS, inputs(10, -1, 2, 0.7), outputs({1, 0.5}, boxes({middle, right}))},
      // A narrow image cuts the right box down to the least size, which is too small. That comes after the first limit.
      {GENERATE_PROPOSALS, inputs(5, -1, -1, 0.7), outputs({1, 0.25}, boxes({middle, left}))},
      {GENERATE_PROPOSALS, inputs(5, 2, -1, 0.7), outputs({1}, boxes({middle}))},
      {GENERATE_PROPOSALS, inputs(1, -1, -1, 0.7), outputs({}, boxes({}))},
  });
  check_refusals(
      {{GENERATE_PROPOSALS, inputs(10, -1, -1, 0.7, {1, 3, 1, 4}), outputs({}, boxes({})), "expected [1, 1, 3, 4]"}});
}

TEST_CASE("NNAPI DETECTION_POSTPROCESSING") {
  const Numbers a{0, 0, 4, 4};
  const Numbers b{0, 0.5, 4, 3.5};  // Three quarters of a.
  const Numbers c{10, 9, 12, 11};   // Its anchor, moved down by 5 / 10 of its height.
  const Numbers empty(4);
  const auto inputs = [&](bool regular, int limit, double threshold = 0.2) {
    return Args{f32({1, 3, 3}, {1, 0.9, 0.1, 1, 0.8, 0.7, 1, 0.3, 0.6}),
                boxes({empty, empty, {5, 0, 0, 0}}, {1, 3, 4}),
                boxes({{2, 2, 4, 4}, {2, 2, 4, 3}, {10, 10, 2, 2}}),
                10.0,
                10.0,
                5.0,
                5.0,
                regular,
                limit,
                2,
                2,
                threshold,
                0.5,
                !regular};
  };
  const Args best_two{f32({1, 2}, {0.9, 0.7}), boxes({a, b}, {1, 2, 4}), i32({1, 2}, {0, 1}), indices({2})};
  const Args nothing{f32({1, 2}), f32({1, 2, 4}), i32({1, 2}), indices({0})};
  check_examples({
      {DETECTION_POSTPROCESSING,
       inputs(true, 5),
       {f32({1, 5}, {0.9, 0.7, 0.6, 0.3, 0}), boxes({a, b, c, c, empty}, {1, 5, 4}), i32({1, 5}, {0, 1, 1, 0, 0}),
        indices({4})}},
      {DETECTION_POSTPROCESSING, inputs(true, 2), best_two},
      {DETECTION_POSTPROCESSING,
       inputs(false, 3),
       {f32({1, 6}, {0.9, 0.1, 0.6, 0.3, 0, 0}), boxes({a, a, c, c, empty, empty}, {1, 6, 4}),
        i32({1, 6}, {1, 2, 2, 1, 0, 0}), indices({4})}},
      {DETECTION_POSTPROCESSING, inputs(true, 2, 1), nothing},
      {DETECTION_POSTPROCESSING, inputs(false, 1, 1), nothing},
  });
  check_refusals({{DETECTION_POSTPROCESSING, inputs(true, 2, -1), best_two, "expected at least 0"},
                  {DETECTION_POSTPROCESSING, inputs(true, 0), best_two, "expected at least 1"}});
}

}  // namespace
}  // namespace qref::test
