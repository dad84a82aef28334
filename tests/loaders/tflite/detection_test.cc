#include <flatbuffers/flexbuffers.h>

#include "loaders/tflite/models.h"
#include "support/catch.h"
#include "tensor/error.h"

namespace qref::test {
namespace {

using Reals = std::vector<double>;
using Options = std::map<std::string, double>;

// Three boxes, of which the first two have an intersection over union of 3/5. The last is moved by its code, by half
// of its height. Each has a score for the background and for two classes.
Result<std::vector<Tensor>> detect(Options options, double last_height = 2) {
  options.insert({{"num_classes", 2},
                  {"max_detections", 3},
                  {"max_classes_per_detection", 1},
                  {"nms_score_threshold", 0.25},
                  {"nms_iou_threshold", 0.5},
                  {"y_scale", 10},
                  {"x_scale", 10},
                  {"h_scale", 5},
                  {"w_scale", 5}});
  flexbuffers::Builder map;
  map.Map([&] {
    for (const auto& [key, value] : options) map.Double(key.c_str(), value);
  });
  map.Finish();

  TfliteModel model;
  model.add("TFLite_Detection_PostProcess",
            {model.input("codes", float32, {1, 3, 4}),
             model.constant(floats(float32, {1, 3, 3}, {1, 0.75, 0.125, 1, 0.5, 0.625, 1, 0.25, 0.25})),
             model.constant(floats(float32, {3, 4}, {1, 2, 2, 4, 1, 3, 2, 4, 10, 10, last_height, 2}))},
            {model.output("boxes", float32), model.output("classes", float32), model.output("scores", float32),
             model.output("count", float32)},
            "", text("custom_options: {}", Dims(map.GetBuffer().begin(), map.GetBuffer().end())));
  return try_model(model.bytes(), {{"codes", floats(float32, {1, 3, 4}, {0, 0, 0, 0, 0, 0, 0, 0, 5, 0, 0, 0})}});
}

std::vector<Tensor> detected(const Options& options) {
  const auto results = detect(options);
  INFO(results.status().reason);
  REQUIRE(results.ok());
  return *results;
}

TEST_CASE("Fast detection suppresses boxes by their best scores") {
  const auto y = detected({});
  CHECK(floats_of(y[0]) == Reals{0, 0, 2, 4, 10, 9, 12, 11, 0, 0, 0, 0});
  CHECK(floats_of(y[1]) == Reals{0, 0, 0});
  CHECK(floats_of(y[2]) == Reals{0.75, 0.25, 0});  // A score at the threshold stays.
  CHECK(floats_of(y[3]) == Reals{2});

  const auto both = detected({{"max_classes_per_detection", 2}, {"max_detections", 2}, {"nms_iou_threshold", 0.6}});
  CHECK(floats_of(both[1]) == Reals{0, 1, 1, 0});  // An overlap at the threshold stays too.
  CHECK(floats_of(both[2]) == Reals{0.75, 0.125, 0.625, 0.5});
  CHECK(floats_of(both[3]) == Reals{2});
}

TEST_CASE("Regular detection suppresses each class by itself") {
  const auto y = detected({{"use_regular_nms", 1}});
  CHECK(floats_of(y[0]) == Reals{0, 0, 2, 4, 0, 1, 2, 5, 10, 9, 12, 11});
  CHECK(floats_of(y[1]) == Reals{0, 1, 0});  // Of the last box's equal scores, the lower class.
  CHECK(floats_of(y[2]) == Reals{0.75, 0.625, 0.25});
  CHECK(floats_of(detected({{"use_regular_nms", 1}, {"detections_per_class", 1}})[3]) == Reals{2});
}

TEST_CASE("Detection refuses what LiteRT does") {
  check_failure(detect({{"num_classes", 1}}).status(), Verdict::invalid, {"3 scores", "num_classes"});
  check_failure(detect({{"nms_iou_threshold", 0}}).status(), Verdict::invalid, {"nms_iou_threshold is 0"});
  check_failure(detect({{"max_detections", -1}}).status(), Verdict::invalid, {"max_detections is -1"});
  check_failure(detect({}, -2).status(), Verdict::invalid, {"size"});
}

}  // namespace
}  // namespace qref::test
