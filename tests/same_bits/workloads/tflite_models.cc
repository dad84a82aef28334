#include "workloads.h"

namespace qref::same_bits {
namespace {

// The result of each layer for 200 successive frames.
Outputs stream(const std::string& path, const RunOptions& options) {
  const Result<Model> model = Model::load(path);
  if (!model.ok()) return model.status();
  Result<Interpreter> interpreter = Interpreter::create(*model, options);
  if (!interpreter.ok()) return interpreter.status();
  const std::vector<std::string> layers{"conv", "depthwise", "logits", "scores"};
  for (const std::string& name : layers) {
    if (Status kept = interpreter->keep(name); !kept.ok()) return kept;
  }
  std::vector<Tensor> results;
  for (std::size_t frame = 0; frame < 200; ++frame) {
    if (Status bound = interpreter->set_input("frame", seeded("int8[1,1,1,8]", frame)); !bound.ok()) return bound;
    if (Status ran = interpreter->run(); !ran.ok()) return ran;
    for (const std::string& name : layers) results.push_back(*interpreter->tensor(name));
  }
  return results;
}

}  // namespace

Workloads tflite_models(const std::string& wake_word_file) {
  Workloads models;
  for (const std::string preset : {"", "tflite-micro", "xnnpack"}) {
    models.push_back({"tflite/wake_word" + (preset.empty() ? "" : "-" + preset), [=](RunOptions options) {
                        options.arithmetic = preset;
                        return stream(wake_word_file, options);
                      }});
  }
  return models;
}

}  // namespace qref::same_bits
