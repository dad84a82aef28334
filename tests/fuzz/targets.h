// What the fuzzers call, and what the kept cases are replayed through. Each takes any bytes. A verdict is never a
// finding; a crash, a sanitizer's report or a Finding is.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "qref/options.h"
#include "qref/status.h"
#include "qref/tensor.h"

namespace qref::fuzz {

struct Finding : std::logic_error {
  using std::logic_error::logic_error;
};

/// Loads a model of any format, and runs it on plain and on tuned kernels. The bytes are as support/seeds.h says.
void model(std::string_view bytes);

/// Runs such a model, and gives its tensors to qref::diff(), first as they are and then with a bit flipped. The second
/// report is made into a page and a reproducer.
void diff(std::string_view bytes);

/// Gives the bytes to each reader of tensors: .npy, TensorProto, hex, lists, raw dumps, and the JSON files that
/// describe them.
void tensors(std::string_view bytes);

/// Reads each entry of a .npz or safetensors file.
void archives(std::string_view bytes);

/// Reads a description of a chip, prints it and reads that back, and runs a network with it on plain and tuned kernels.
void description(std::string_view bytes);

/// The outputs of that network, which is in 8 bits for an even `network` and in 16 for an odd one.
Result<std::vector<Tensor>> run_described(const ArithmeticFile& chip, std::size_t network, const std::string& kernels);

/// Builds a valid graph by the choices that the bytes make, and runs it on plain kernels and on every target.
void graph(std::string_view bytes);

using Target = void (*)(std::string_view bytes);

/// "nnapi", "onnx", "onnxtxt", "tflite", "tosa", "webnn", "diff", "tensors", "archives", "descriptions" or "graphs".
/// The first six differ only in seeds.
Target target_named(std::string_view name);

/// Small enough that anything slow or large is a finding.
inline constexpr Limits kLimits{
    .memory_bytes = 1 << 20, .work = 1 << 18, .rank = 8, .nesting = 40, .loop_iterations = 20};

/// A Finding if this is an internal error, or if memory ran out before a limit was reached.
void check_status(const Status& status);

/// A Finding unless the two runs gave the same bits or the same message.
void check_same(const Result<std::vector<Tensor>>& plain, const Result<std::vector<Tensor>>& tuned);

}  // namespace qref::fuzz
