#include "fuzz/targets.h"

#include "tensor/elements.h"
#include "tensor/error.h"

namespace qref::fuzz {

Target target_named(std::string_view name) {
  for (const std::string_view format : {"nnapi", "onnx", "onnxtxt", "tflite", "tosa", "webnn"}) {
    if (name == format) return model;
  }
  if (name == "descriptions") return description;
  if (name == "diff") return diff;
  if (name == "tensors") return tensors;
  if (name == "archives") return archives;
  if (name == "graphs") return graph;
  throw std::invalid_argument(text("there is no fuzz target \"{}\"", name));
}

void check_status(const Status& status) {
  if (status.verdict == Verdict::internal || status.reason == "out of memory") throw Finding(status.message());
}

void check_same(const Result<std::vector<Tensor>>& plain, const Result<std::vector<Tensor>>& tuned) {
  for (const Status& status : {plain.status(), tuned.status()}) {
    check_status(status);
    // Fused kernels hold fewer tensors at once.
    if (status.limit == Limit::memory_bytes) return;
  }
  if (plain.status().message() != tuned.status().message()) {
    throw Finding(text("plain: {}\ntuned: {}", plain.status().message(), tuned.status().message()));
  }
  for (std::size_t k = 0; plain.ok() && k < plain->size(); ++k) {
    if (!identical((*plain)[k], (*tuned)[k])) throw Finding(text("output {} differs on plain and tuned kernels", k));
  }
}

}  // namespace qref::fuzz
