// Reading a test case of Chromium's WebNN graph fuzzer.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "loaders/webnn/field.h"
#include "qref/options.h"

namespace qref::webnn {

struct Testcase {
  std::uint64_t seed = 0;
  std::vector<Field> graphs;  ///< The GraphInfo of each action that Chromium would run.
};

/// Refuses only a text that does not parse. Any other fault stays with its Field, so that it spoils one graph at most.
Testcase read_testcase(std::string_view source, const Limits& limits);

}  // namespace qref::webnn
