#include "io/hex.h"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <optional>

#include "tensor/elements.h"
#include "tensor/error.h"

namespace qref {
namespace {

constexpr std::string_view kSeparators = " \t\r\n\f\v,";

std::uint64_t mask_of(ElementType type) { return ~std::uint64_t{0} >> (64 - bit_width(type)); }

std::optional<std::uint64_t> hex_value(std::string_view word) {
  if (word.starts_with("0x") || word.starts_with("0X")) word.remove_prefix(2);
  std::string digits(word);
  std::erase(digits, '_');
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value, 16);
  return error == std::errc() && end == digits.data() + digits.size() ? std::optional(value) : std::nullopt;
}

class Words {
 public:
  explicit Words(std::string_view source) : rest_(source.substr(source.starts_with("\xEF\xBB\xBF") ? 3 : 0)) {}

  // Empty at the end.
  std::string_view next() {
    while (true) {
      skip(rest_.find_first_not_of(kSeparators));
      if (rest_.starts_with("//") || rest_.starts_with('#')) {
        skip_line();
      } else if (rest_.starts_with("/*")) {
        skip(rest_.find("*/", 2));
        skip(2);
      } else {
        const std::string_view word = rest_.substr(0, rest_.find_first_of(" \t\r\n\f\v,/#", 1));
        skip(word.size());
        return word;
      }
    }
  }

  void skip_line() { skip(rest_.find('\n')); }
  int line() const { return line_; }

 private:
  void skip(std::size_t count) {
    count = std::min(count, rest_.size());
    line_ += static_cast<int>(std::ranges::count(rest_.substr(0, count), '\n'));
    rest_.remove_prefix(count);
  }

  std::string_view rest_;
  int line_ = 1;
};

// A first line is a title if it has a letter that no word, not even one with undriven bits, could have.
void skip_title(Words& words) {
  Words ahead = words;
  std::string_view word = ahead.next();
  for (const int line = ahead.line(); !word.empty() && ahead.line() == line; word = ahead.next()) {
    if (word.find_first_not_of("0123456789abcdefABCDEFxXzZ_@-+.") == std::string_view::npos) continue;
    words = ahead;
    return words.skip_line();
  }
}

}  // namespace

bool is_text(std::string_view bytes) {
  return std::ranges::none_of(bytes, [](char c) {
    return static_cast<unsigned char>(c) < ' ' && kSeparators.find(c) == std::string_view::npos;
  });
}

Tensor decode_hex(std::string_view source, ElementType type) {
  std::vector<std::uint64_t> values;
  Words words(source);
  skip_title(words);
  for (std::string_view word = words.next(); !word.empty(); word = words.next()) {
    const auto refuse = [&](const std::string& why) {
      fail(Verdict::usage, text("\"{}\" {}", word.substr(0, 40), why), {words.line(), 1});
    };
    const bool is_address = word.starts_with('@');
    const std::optional<std::uint64_t> value = hex_value(word.substr(is_address ? 1 : 0));
    if (!value) {
      const bool undriven = word.find_first_not_of("0123456789abcdefABCDEFxXzZ_") == std::string_view::npos;
      refuse(undriven && word.find_first_of("xXzZ") != std::string_view::npos
                 ? "has bits that the device never drove"
                 : "is not a hexadecimal word of up to 64 bits");
    }
    if (is_address && *value != values.size())
      refuse(text("jumps, expected the address of the next element, @{:x}", values.size()));
    if (is_address) continue;
    if (*value > mask_of(type)) {
      refuse(text("is wider than the {} bits of {}: give one element in each word, or the file's type in a map",
                  bit_width(type), type));
    }
    values.push_back(*value);
  }
  Tensor tensor = allocate(type, {std::ssize(values)});
  if (!is_float(type)) narrow(values, tensor);
  for (Dim i = 0; is_float(type) && i < tensor.size(); ++i)
    std::memcpy(writable(tensor) + i * element_size(type), &values[i], element_size(type));
  return tensor;
}

std::string encode_hex(const Tensor& tensor) {
  const std::size_t size = element_size(tensor.type());
  std::string out = text("// {}\n", spec_of(tensor));
  for (Dim i = 0; i < tensor.size(); ++i) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, tensor.data<std::byte>() + i * size, size);
    out += text("{:0{}x}\n", bits & mask_of(tensor.type()), (bit_width(tensor.type()) + 3) / 4);
  }
  return out;
}

}  // namespace qref
