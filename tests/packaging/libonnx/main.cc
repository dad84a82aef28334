// One process registers both ONNX's schema and qref's with one protobuf, and loads the same model with each.
#include <google/protobuf/text_format.h>
#include <onnx/checker.h>
#include <onnx/onnx_pb.h>
#include <qref/qref.h>

#include <iostream>

namespace {

constexpr const char* kModel = R"(
  ir_version: 8 opset_import { version: 13 }
  graph {
    name: "tile"
    node { op_type: "Tile" input: ["x", "repeats"] output: "y" }
    initializer { name: "x" data_type: 1 dims: 2 float_data: [0.5, -3] }
    initializer { name: "repeats" data_type: 7 dims: 1 int64_data: 2 }
    output { name: "y" type { tensor_type { elem_type: 1 shape { dim { dim_value: 4 } } } } }
  })";

qref::Comparison run_on_qref(const std::string& bytes) {
  qref::Comparison failure;
  const qref::Result<qref::Model> model = qref::Model::parse(bytes);
  failure.problem = model.status().message();
  if (!model.ok()) return failure;
  qref::Result<qref::Interpreter> interpreter = qref::Interpreter::create(*model);
  failure.problem = interpreter->run().message();
  if (interpreter->outputs().empty()) return failure;
  return qref::compare(std::vector<float>{0.5, -3, 0.5, -3}, interpreter->outputs()[0]);
}

}  // namespace

int main() {
  onnx::ModelProto model;
  if (!google::protobuf::TextFormat::ParseFromString(kModel, &model)) return 1;
  onnx::checker::check_model(model);
  for (const std::string& bytes : {std::string(kModel), model.SerializeAsString()}) {
    const qref::Comparison comparison = run_on_qref(bytes);
    std::cout << comparison.report() << '\n';
    if (!comparison) return 1;
  }
  return 0;
}
