// One call of qref/kernels.h, as a small graph that is planned and run like a model's.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "graph/builder.h"
#include "qref/kernels.h"

namespace qref::kernels {

class DirectCall {
 public:
  explicit DirectCall(const Options& options) : options_(options), builder_(options.limits) {}

  /// Data, which the kernels read as they run. `role` names it in messages.
  Value input(std::string_view role, const Input& input);
  Value optional_input(std::string_view role, const Input& input);

  /// Parameters, which the plan may pack or fold.
  Value weights(std::string_view role, const Input& input);
  Value optional_weights(std::string_view role, const Input& input);

  struct Delivery {
    std::string_view role;
    Value value;
    const Output& output;
  };

  /// Runs the graph, and only then writes the outputs.
  void finish(const std::vector<Delivery>& deliveries) &&;

 private:
  Tensor view(std::string_view role, const Input& input) const;

  const Options& options_;
  Builder builder_;
  std::vector<Tensor> inputs_;
};

}  // namespace qref::kernels
