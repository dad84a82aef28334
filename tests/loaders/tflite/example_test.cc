// How testdata/wake_word.tflite is made. To write it anew, into the current folder:  tflite_tests [.write]
#include <fstream>

#include "loaders/tflite/models.h"
#include "support/catch.h"
#include "tensor/error.h"
#include "tensor/random.h"

namespace qref::test {
namespace {

// The layout of a streaming wake-word detector, with seeded weights. Each run takes a frame of 8 features, and scores 3
// words from that frame and the 3 before it.
std::string wake_word() {
  TfliteModel model;
  Random random(1);
  const auto list = [&](const Dims& values) { return model.constant(integers(int32, {std::ssize(values)}, values)); };
  const auto weights = [&](const Shape& shape, const Scaled& scales) {
    return model.constant(random.tensor({int8, shape}), scales);
  };
  // A bias has the product of the input's and the weights' scales.
  const auto bias = [&](const Dims& values, float input_scale, Scaled scales) {
    for (float& scale : scales.scales) scale *= input_scale;
    return model.constant(integers(int32, {std::ssize(values)}, values), {scales.scales});
  };
  const auto result = [&](const std::string& name, const Shape& shape, const Scaled& units) {
    return model.result(name, int8, units, shape);
  };
  const auto history = [&] {
    const Dim handle = model.tensor("name: \"history\", type: RESOURCE");
    model.add("VAR_HANDLE", {}, {handle}, "container: \"\", shared_name: \"history\"");
    return handle;
  };
  const Scaled features = scaled(0.1F, -5);
  const Scaled hidden = scaled(0.11F, -128);
  const std::string step = "padding: VALID, stride_w: 1, stride_h: 1, fused_activation_function: RELU";

  const Dim frame = model.input("frame", int8, {1, 1, 1, 8}, features);
  model.add("CALL_ONCE", {}, {}, "init_subgraph_index: 1");
  const Dim handle = history();
  const Dim earlier = result("earlier", {1, 3, 1, 8}, features);
  model.add("READ_VARIABLE", {handle}, {earlier});
  const Dim window = result("window", {1, 4, 1, 8}, features);
  model.add("CONCATENATION", {earlier, frame}, {window}, "axis: 1");
  const Dim latest = result("latest", {1, 3, 1, 8}, features);
  model.add("SLICE", {window, list({0, 1, 0, 0}), list({1, 3, 1, 8})}, {latest});
  model.add("ASSIGN_VARIABLE", {handle, latest}, {});

  const Scaled conv_scales{{0.0031F, 0.0043F, 0.0027F, 0.0037F}};
  const Dim conv = result("conv", {1, 3, 1, 4}, hidden);
  model.add("CONV_2D", {window, weights({4, 2, 1, 8}, conv_scales), bias({9000, 4000, 12000, 7000}, 0.1F, conv_scales)},
            {conv}, step);
  const Scaled depthwise_scales{{0.0071F, 0.0053F, 0.0067F, 0.0083F}, {}, 3};
  const Dim depthwise = result("depthwise", {1, 1, 1, 4}, hidden);
  model.add("DEPTHWISE_CONV_2D",
            {conv, weights({1, 3, 1, 4}, depthwise_scales), bias({9000, 11000, 8000, 10000}, 0.11F, depthwise_scales)},
            {depthwise}, step + ", depth_multiplier: 1");
  const Scaled dense_scale = scaled(0.0023F);
  const Dim logits = result("logits", {1, 3}, scaled(0.07F, 3));
  model.add("FULLY_CONNECTED", {depthwise, weights({3, 4}, dense_scale), bias({300, -200, 100}, 0.11F, dense_scale)},
            {logits}, "fused_activation_function: NONE");
  const Dim scores = result("scores", {1, 3}, scaled(1.0F / 256, -128));
  model.add("SOFTMAX", {logits}, {scores}, "beta: 1");
  model.list_output(scores);

  model.begin_subgraph();
  const Dim silence = model.constant(integers(int8, {1, 3, 1, 8}, Dims(24, -5)), features);
  model.add("ASSIGN_VARIABLE", {history(), silence}, {});
  return model.bytes(
      text(R"(signature_defs: [{{signature_key: "serving_default", inputs: [{{name: "features", tensor_index: {}}}],
              outputs: [{{name: "words", tensor_index: {}}}]}}])",
           frame, scores));
}

TEST_CASE("the example model is the one that is described here") {
  CHECK((contents_of(testdata("wake_word.tflite")) == wake_word()));
}

TEST_CASE("write the example model", "[.write]") {
  std::ofstream file("wake_word.tflite", std::ios::binary);
  REQUIRE(static_cast<bool>(file << wake_word() << std::flush));
}

}  // namespace
}  // namespace qref::test
