#include "api/c_context.h"

#include <charconv>
#include <variant>

#include "qref/option_table.h"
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

}  // namespace
}  // namespace qref

void qref_context::set_option(std::string_view name, std::string_view value) {
  using Member = std::variant<double*, std::optional<std::int64_t>*, std::optional<double>*>;
  const std::pair<std::string_view, Member> tolerances[] = {
      {"steps", &tolerance.steps},
      {"ulp", &tolerance.ulp},
      {"absolute", &tolerance.absolute},
      {"relative", &tolerance.relative},
      {"mismatch_share", &tolerance.mismatch_share},
      {"different_share", &tolerance.different_share},
      {"bias", &tolerance.bias},
  };
  if (name == "mismatch_share" && value.empty()) value = "0";
  if (name == "different_share" && value.empty()) value = "1";
  std::vector<std::string> names;
  for (const qref::OptionInfo& option : qref::option_table()) {
    if (option.name == name) return qref::unwrap(qref::set_option(name, value, load, run));
    names.push_back(option.name);
  }
  for (const auto& [known, member] : tolerances) {
    names.emplace_back(known);
    if (known != name) continue;
    if (std::visit([&](auto* option) { return qref::read(value, *option); }, member)) return;
    qref::usage_error("the option {} is given \"{}\", expected a number of its type, not below 0", name, value);
  }
  qref::usage_error("there is no option \"{}\", expected one of: {}", name, names);
}
