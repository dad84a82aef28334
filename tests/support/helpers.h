// What many tests need.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "ops/operator.h"
#include "qref/interpreter.h"
#include "tensor/boundary.h"
#include "tensor/elements.h"

namespace qref::test {

using enum ElementType;

inline Tensor integers(ElementType type, Shape shape, const Dims& values) {
  return tensor_of_integers(type, std::move(shape), values);
}
inline Tensor floats(ElementType type, Shape shape, const std::vector<double>& values) {
  return tensor_of_floats(type, std::move(shape), values);
}
inline Dims integers_of(const Tensor& tensor) { return widen<std::int64_t>(tensor); }
inline std::vector<double> floats_of(const Tensor& tensor) { return widen<double>(tensor); }

/// The first result of an operator's plain kernel.
template <class Op>
Tensor plain(Op op, const std::vector<Tensor>& operands) {
  return ops::Operator(std::move(op)).evaluate(operands).at(0);
}

/// How `work`, which uses the library's inside, ends.
template <class Work>
Status status_of(Work&& work) {
  return guarded([&] { work(); });
}

/// The path of a file in testdata/, and a file's bytes.
std::string testdata(std::string_view name);
std::string contents_of(const std::string& path);

/// `source` with its first `from` replaced. Fails the test if there is none.
std::string replaced(std::string source, std::string_view from, std::string_view to);

using Bindings = std::map<std::string, Tensor>;

/// Loads a model from its bytes and runs it. Fails the test unless the plain and tuned kernels agree in every bit,
/// or in their verdict and message.
Result<std::vector<Tensor>> try_model(std::string_view model, const Bindings& inputs = {},
                                      const std::string& arithmetic = {}, const LoadOptions& options = {});

/// The same, but fails the test unless the run is ok.
std::vector<Tensor> run_model(std::string_view model, const Bindings& inputs = {}, const std::string& arithmetic = {},
                              const LoadOptions& options = {});

/// Fails the test unless `status` has this verdict, and a message that holds each of these phrases.
void check_failure(const Status& status, Verdict verdict, const std::vector<std::string>& phrases);

}  // namespace qref::test
