// A case's flags, to and from options.
#include <charconv>

#include "qref/cases.h"
#include "tensor/error.h"
#include "verify/cases/test_case.h"

namespace qref {
namespace {

template <class T>
T number_in(const std::string& option, const std::string& word) {
  T number{};
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
  if (error != std::errc() || end != word.data() + word.size()) {
    usage_error("the flag {} is given \"{}\", expected a whole number", option, word);
  }
  return number;
}

void apply_flag(const std::string& option, const std::string& value, CaseOptions& options) {
  if (option == "--arithmetic") {
    options.run.arithmetic += (options.run.arithmetic.empty() ? "" : ",") + value;
  } else if (option == "--kernels") {
    options.run.kernels = value;
  } else if (option == "--threads") {
    options.run.threads = number_in<int>(option, value);
  } else if (option == "--random") {
    options.random = number_in<std::uint64_t>(option, value);
  } else if (option == "--graph") {
    options.load.graph = number_in<std::int64_t>(option, value);
  } else if (option == "--tosa-level") {
    options.load.tosa_level = value;
  } else if (option == "--tosa-profile") {
    options.load.tosa_profile = value;
  } else if (option == "--webnn-layout" && (value == "nchw" || value == "nhwc")) {
    options.load.webnn_layout = value == "nchw" ? ImageLayout::nchw : ImageLayout::nhwc;
  } else {
    usage_error("\"{} {}\" is not a flag that a case can have", option, value);
  }
}

}  // namespace

CaseOptions apply_flags(const std::vector<std::string>& flags, CaseOptions options) {
  for (std::size_t k = 0; k < flags.size(); ++k) {
    const std::string& flag = flags[k];
    if (const std::size_t equals = flag.find('='); equals != std::string::npos) {
      apply_flag(flag.substr(0, equals), flag.substr(equals + 1), options);
    } else {
      if (++k == flags.size()) usage_error("the case's flag {} has no value", flag);
      apply_flag(flag, flags[k], options);
    }
  }
  return options;
}

std::vector<std::string> case_flags(const LoadOptions& load, const RunOptions& run) {
  std::vector<std::string> flags;
  const auto add = [&](const char* option, const std::string& value) {
    if (!value.empty()) flags.insert(flags.end(), {option, value});
  };
  add("--webnn-layout", load.webnn_layout == ImageLayout::nchw ? "nchw" : "");
  add("--tosa-level", load.tosa_level);
  add("--tosa-profile", load.tosa_profile);
  add("--arithmetic", run.arithmetic);
  return flags;
}

}  // namespace qref
