#include "api/formats.h"

#include "api/recognize.h"
#include "qref/model.h"
#include "support/catch.h"
#include "support/helpers.h"

namespace qref {
namespace {

using Catch::Contains;
using namespace std::string_literals;

TEST_CASE("each format is recognized, whether or not this build reads it") {
  const auto [bytes, name] = GENERATE(table<std::string, std::string>({
      {"model { }", "NNAPI"},
      {"seed_for_input_data: 1", "WebNN"},
      {"ir_version: 8", "ONNX"},
      {"\x08\x0A\x3A\x00"s, "ONNX"},
      {"{ \"version\": {} }", "TOSA"},
      {"\x10\0\0\0TOSA"s, "TOSA"},
      {"\x80\x04\0\0TOSA"s, "TOSA"},  // This root offset is also how a pickle starts.
      {"\x1C\0\0\0TFL3"s, "TFLite"},
      {"\x14\0\0\0ORTM"s, "ORT"},
      // Titles that begin like a signature or like MLIR.
      {"The TOSA graph\n{ }", "TOSA"},
      {"module under test\nmodel { }", "NNAPI"},
      {"tosa.add @ 8 bits\n{ }", "TOSA"},
      {"#scale = 0.5\nmodel { }", "NNAPI"},
  }));
  CAPTURE(bytes);
  CHECK(recognize(bytes).format.name == name);
}

TEST_CASE("MLIR is unsupported, and the message gives the command that converts it") {
  const std::string bytes = GENERATE(
      as<std::string>(),  //
      "ML\xEFR\x0DMLIR24\0\1"s, "module {\n}\n", "module{}", "module @net attributes {a = 1} {\n}\n",
      "module attributes {tosa.fbs_version = \"1.0.0\"} {\n}\n",
      "\xEF\xBB\xBF// RUN: mlir-opt %s\r\n\r\n// -----\r\nbuiltin.module {\r\n}\r\n",
      "func.func @main(%x: tensor<1xi8>)\n{\n}\n", "func.func private @f()\n", "func @main() {\n}\n",
      "tosa.variable @state : tensor<1xi8>\n", "\"builtin.module\"() ({\n}) : () -> ()\n",
      "%0 = \"tosa.const\"() : () -> tensor<1xi8>\n",
      "#loc1 = loc(\"a\":1:2)\n#map = affine_map<(d0) -> (d0)>\nmodule {\n}\n",
      "!q = !quant.uniform<i8:f32, 0.5>\nmodule {\n}\n",
      "#weights = dense<[\n  1,\n  2,\n  3]> : tensor<3xi8>\nmodule {\n}\n", "after canonicalization\nmodule {\n}\n");
  CAPTURE(bytes);
  const Status status = Model::parse(bytes).status();
  CHECK(status.verdict == Verdict::unsupported);
  CHECK_THAT(status.reason, Contains("MLIR") && Contains("tosa-translate --serialize"));
}

TEST_CASE("a format that cannot be loaded says why") {
  for (const Format& format : formats()) {
    CAPTURE(format.name);
    CHECK((format.load != nullptr || !format.refusal.empty()));
  }
  const Status status = Model::parse("\x14\0\0\0ORTM\x0C\0"s).status();
  CHECK(status.verdict == Verdict::unsupported);
  CHECK_THAT(status.reason, Contains("ORT format") && Contains("optimized_model_filepath"));
}

TEST_CASE("a FlatBuffer that is refused for memory names that limit", "[tosa]") {
  const Status status = Model::load(test::testdata("rescale.tosa"), {.limits = {.memory_bytes = 100}}).status();
  CHECK_THAT(status.reason, Contains("the model's parts take more"));
  CHECK(status.limit == Limit::memory_bytes);
}

}  // namespace
}  // namespace qref
