#include "api/c_context.h"

#include <charconv>
#include <variant>

#include "tensor/error.h"

namespace qref {
namespace {

// Each read() gives whether all of `word` is a value of the option's type.
template <class Number>
bool read(std::string_view word, Number& option) {
  Number number{};
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
  if (error != std::errc() || end != word.data() + word.size() || !(number >= 0)) return false;
  option = number;
  return true;
}

template <class Number>
bool read(std::string_view word, std::optional<Number>& option) {
  Number number{};
  if (!word.empty() && !read(word, number)) return false;
  option = word.empty() ? std::nullopt : std::optional(number);
  return true;
}

bool read(std::string_view word, std::string& option) {
  option = word;
  return true;
}

bool read(std::string_view word, ImageLayout& option) {
  if (word != "nhwc" && word != "nchw") return false;
  option = word == "nchw" ? ImageLayout::nchw : ImageLayout::nhwc;
  return true;
}

}  // namespace
}  // namespace qref

void qref_context::set_option(std::string_view name, std::string_view value) {
  using Member = std::variant<int*, std::int64_t*, double*, std::string*, qref::ImageLayout*,
                              std::optional<std::int64_t>*, std::optional<double>*>;
  const std::pair<std::string_view, Member> options[] = {
      {"graph", &load.graph},
      {"webnn_layout", &load.webnn_layout},
      {"tosa_level", &load.tosa_level},
      {"tosa_profile", &load.tosa_profile},
      {"file_bytes", &load.limits.file_bytes},
      {"json_bytes", &load.limits.json_bytes},
      {"memory_bytes", &load.limits.memory_bytes},
      {"work", &load.limits.work},
      {"rank", &load.limits.rank},
      {"nesting", &load.limits.nesting},
      {"loop_iterations", &load.limits.loop_iterations},
      {"kernels", &run.kernels},
      {"threads", &run.threads},
      {"arithmetic", &run.arithmetic},
      {"steps", &tolerance.steps},
      {"ulp", &tolerance.ulp},
      {"absolute", &tolerance.absolute},
      {"relative", &tolerance.relative},
      {"mismatch_share", &tolerance.mismatch_share},
      {"bias", &tolerance.bias},
  };
  if (name == "mismatch_share" && value.empty()) value = "0";
  std::vector<std::string> names;
  for (const auto& [known, member] : options) {
    names.emplace_back(known);
    if (known != name) continue;
    if (std::visit([&](auto* option) { return qref::read(value, *option); }, member)) return;
    qref::usage_error("the option {} is given \"{}\", expected {}", name, value,
                      name == "webnn_layout" ? "nhwc or nchw" : "a number of its type, not below 0");
  }
  qref::usage_error("there is no option \"{}\", expected one of: {}", name, names);
}
