// The models that the tests run are the fuzzers' seeds.
//
// A seed is a model's bytes, and then perhaps kBindingsMark and some lines. The first is the arithmetic, and each other
// is an input: its name, type, shape and elements, separated by tabs.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "qref/tensor.h"

namespace qref::test {

inline constexpr std::string_view kBindingsMark = "\n@bindings\n";

/// Does nothing unless the environment variable QREF_SEEDS names a folder.
void save_seed(std::string_view model, const std::map<std::string, Tensor>& inputs, const std::string& arithmetic);

}  // namespace qref::test
