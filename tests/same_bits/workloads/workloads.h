// A broad, seeded set of models and direct calls, and the hashes of their outputs. This code uses only the public API,
// and makes its data with integer arithmetic, so that it can be compiled with any flags.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "qref/qref.h"

namespace qref::same_bits {

using Outputs = Result<std::vector<Tensor>>;

struct Workload {
  std::string name;
  std::function<Outputs(const RunOptions&)> run;
};
using Workloads = std::vector<Workload>;

Workloads direct_calls();
Workloads nnapi_models();
Workloads onnx_models();
Workloads tflite_models(const std::string& wake_word_file);
Workloads tosa_models();

/// Those above, and the example models, as far as this build of qref reads their formats.
Workloads all_workloads();

/// A model file, with seeded values for the inputs that have no default.
Workload model_file(const std::string& name, const std::string& path);

/// FNV-1a of the outputs' types, shapes and bytes, as 16 digits. For a failure, its verdict and message.
std::string hash_of(const Outputs& outputs);

/// By name, from a file with a line "NAME HASH" for each workload.
std::map<std::string, std::string> pinned_hashes();

/// A tensor from a description, seeded by that and by `salt`.
///   "int8[2,3]"             integers of up to 16 bits, or floats of either sign from 1/64 to 4
///   "+float32[4]"           the same, but positive
///   "!float16[9]"           any bits: subnormals, infinities and NaNs too
///   "float32[2]=[0.5,1]"    these values
///   ""                      an absent tensor
Tensor seeded(std::string_view description, std::size_t salt = 0);

/// Runs a model. The first tensor is bound as an input, and the rest as constants, so that tuned kernels may pack them.
Outputs run(const Result<Model>& model, const std::vector<NamedTensor>& operands, const RunOptions& options);

std::string joined(const Shape& shape);

}  // namespace qref::same_bits
