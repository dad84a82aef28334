#include "io/literal.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "qref/files.h"
#include "tensor/boundary.h"
#include "tensor/elements.h"
#include "tensor/error.h"
#include "tensor/float_format.h"

namespace qref {
namespace {

// Splits a nested list into its shape and its words.
class ListReader {
 public:
  explicit ListReader(std::string_view literal) : whole_(literal), rest_(literal) {
    shape = read(0);
    if (next() != '\0' || !rest_.empty()) expected("the end");
  }

  Shape shape;
  std::vector<std::string_view> words;

 private:
  char next() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    return rest_.empty() ? '\0' : rest_[0];
  }

  bool accept(char c) {
    if (next() != c) return false;
    rest_.remove_prefix(1);
    return true;
  }

  [[noreturn]] void expected(std::string_view what) const {
    usage_error("at character {} of the list there is \"{}\", expected {}", whole_.size() - rest_.size() + 1,
                rest_.substr(0, 12), what);
  }

  Shape read(Dim depth) {
    if (!accept('[')) {
      const std::string_view word = rest_.substr(0, rest_.find_first_of("[], \t\r\n"));
      if (word.empty()) expected("a number");
      words.push_back(word);
      rest_.remove_prefix(word.size());
      return {};
    }
    if (depth >= Limits().rank) expected("fewer nested lists");
    Shape item;
    Dim count = 0;
    for (; !accept(']'); ++count) {
      const Shape each = read(depth + 1);
      if (count > 0 && each != item) expected("lists of one length");
      item = each;
      if (!accept(',') && next() != ']') expected("a comma or a closing bracket");
    }
    item.insert(item.begin(), count);
    return item;
  }

  std::string_view whole_;
  std::string_view rest_;
};

template <class T>
T parse_number(std::string_view word, ElementType type) {
  const std::optional<T> value = read_number<T>(word, type);
  if (!value) usage_error("\"{}\" is not a value of type {}", word, type);
  return *value;
}

void append_list(const Tensor& tensor, Dim axis, Dim& position, std::string& out) {
  if (axis == tensor.rank()) {
    out += element_text(tensor, position++);
    return;
  }
  out += '[';
  for (Dim i = 0; i < tensor.dim(axis); ++i) {
    if (i > 0) out += ", ";
    append_list(tensor, axis + 1, position, out);
  }
  out += ']';
}

}  // namespace

template <class T>
std::optional<T> read_number(std::string_view word, ElementType type) {
  if (type == ElementType::boolean && (word == "true" || word == "false")) return word == "true";
  T value = 0;
  const char* first = word.data() + (word.starts_with('+') && !word.starts_with("+-") ? 1 : 0);
  const char* last = word.data() + word.size();
  const auto [end, error] = std::from_chars(first, last, value);
  bool holds = error == std::errc() && end == last;
  if constexpr (std::is_same_v<T, std::int64_t>) holds = holds && lowest(type) <= value && value <= highest(type);
  if constexpr (std::is_floating_point_v<T>) {
    // Going by way of binary64 would round twice.
    if (float single = 0; type == ElementType::float32 && std::from_chars(first, last, single).ec == std::errc())
      value = single;
    holds = holds && std::isfinite(value) == std::isfinite(round_to(type, value));
  }
  return holds ? std::optional(value) : std::nullopt;
}
template std::optional<double> read_number(std::string_view, ElementType);
template std::optional<std::int64_t> read_number(std::string_view, ElementType);
template std::optional<std::uint64_t> read_number(std::string_view, ElementType);

std::string element_text(const Tensor& tensor, std::int64_t position) {
  const ElementType type = tensor.type();
  const Tensor element(type, {}, {tensor.storage(), tensor.data<std::byte>() + position * element_size(type)});
  if (type == ElementType::boolean) return widen<std::int64_t>(element)[0] != 0 ? "true" : "false";
  if (is_float(type) && type != ElementType::float64) return text("{}", static_cast<float>(widen<double>(element)[0]));
  return with_wide_type(type, [&]<class T>(T) { return text("{}", widen<T>(element)[0]); });
}

Result<Tensor> parse_tensor(std::string_view literal, const TensorInfo& wanted) noexcept {
  return guarded([&] {
    if (wanted.type == ElementType::undefined)
      usage_error("\"{}\" has no declared type to read a list as", wanted.name);
    const ListReader list(literal);
    const bool fills = list.shape.size() <= 1 && is_fully_known(wanted.shape) &&
                       element_count(*wanted.shape) == std::ssize(list.words);
    Tensor tensor = allocate(wanted.type, fills ? *wanted.shape : list.shape);
    with_wide_type(wanted.type, [&]<class T>(T) {
      std::vector<T> values;
      for (const std::string_view word : list.words) values.push_back(parse_number<T>(word, wanted.type));
      narrow(values, tensor);
    });
    return tensor;
  });
}

std::string to_literal(const Tensor& tensor, std::int64_t most) {
  const DefaultFloatEnvironment environment;
  if (!tensor || tensor.size() == 0) return "[]";
  std::string out;
  if (tensor.size() <= most) {
    Dim position = 0;
    append_list(tensor, 0, position, out);
    return out;
  }
  for (Dim i = 0; i < most - most / 2; ++i) out += element_text(tensor, i) + ", ";
  out += "...";
  for (Dim i = tensor.size() - most / 2; i < tensor.size(); ++i) out += ", " + element_text(tensor, i);
  return "[" + out + "]";
}

}  // namespace qref
