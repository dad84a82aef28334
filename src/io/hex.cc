#include "io/hex.h"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <optional>
#include <set>

#include "io/number_words.h"
#include "qref/files.h"
#include "tensor/elements.h"
#include "tensor/error.h"

namespace qref {
namespace {

std::uint64_t mask_of(ElementType type) { return ~std::uint64_t{0} >> (64 - bit_width(type)); }
Dim digits_of(ElementType type) { return (bit_width(type) + 3) / 4; }
Dim length_of(std::string_view word) { return std::ssize(word) - std::ranges::count(word, '_'); }
bool has_prefix(std::string_view word) { return word.starts_with("0x") || word.starts_with("0X"); }

NumberWords words_of(std::string_view source) {
  NumberWords words(source, ",");
  words.skip_titles(has_prose);
  return words;
}

// Whether there are words, addresses aside, and `holds` is true of each.
template <class Test>
bool every_word(std::string_view source, Test holds) {
  NumberWords words = words_of(source);
  bool any = false;
  for (std::string_view word = words.next(); !word.empty(); word = words.next()) {
    if (!word.starts_with('@') && !holds(word)) return false;
    any = true;
  }
  return any;
}

std::optional<std::uint64_t> hex_value(std::string_view word) {
  std::string digits(word.substr(has_prefix(word) ? 2 : 0));
  std::erase(digits, '_');
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value, 16);
  return error == std::errc() && end == digits.data() + digits.size() ? std::optional(value) : std::nullopt;
}

// A simulator prints an unknown digit as x, so "0x3f" may be a word of four digits. This gives the lengths at which a
// word that starts so is in doubt: the type's, and those of the words with no prefix. There are none if every word has
// the prefix and their lengths vary, as a simulator's would not.
std::set<Dim> doubtful_lengths(std::string_view source, ElementType type) {
  std::set<Dim> plain;
  std::set<Dim> prefixed;
  every_word(source, [&](std::string_view word) {
    (has_prefix(word) ? prefixed : plain).insert(length_of(word));
    return true;
  });
  if (!plain.empty() || prefixed.size() == 1) plain.insert(digits_of(type));
  return plain;
}

// The shape in a first line such as "// int8 [2, 3]".
std::optional<Shape> stated_shape(std::string_view source, ElementType type) {
  const std::string start = text("// {} ", type);
  if (!source.starts_with(start)) return std::nullopt;
  const std::string_view list = source.substr(start.size(), source.find('\n') - start.size());
  const Result<Tensor> extents = parse_tensor(list, {.type = ElementType::uint32});
  return extents.ok() && extents->rank() == 1 ? std::optional(widen<Dim>(*extents)) : std::nullopt;
}

}  // namespace

Tensor decode_hex(std::string_view source, ElementType type) {
  std::vector<std::uint64_t> values;
  std::optional<std::set<Dim>> doubtful;
  NumberWords words = words_of(source);
  for (std::string_view word = words.next(); !word.empty(); word = words.next()) {
    const bool is_address = word.starts_with('@');
    const std::optional<std::uint64_t> value = hex_value(word.substr(is_address ? 1 : 0));
    if (!value) {
      const bool undriven = word.find_first_not_of("0123456789abcdefABCDEFxXzZ_") == std::string_view::npos &&
                            word.find_first_of("xXzZ") != std::string_view::npos;
      words.refuse(word, undriven ? "has bits that the device never drove" : "is not a hex word of up to 64 bits");
    }
    if (is_address && *value != values.size())
      words.refuse(word, text("jumps, expected the address of the next element, @{:x}", values.size()));
    if (is_address) continue;
    if (has_prefix(word) && !doubtful) doubtful = doubtful_lengths(source, type);
    if (has_prefix(word) && doubtful->contains(length_of(word))) {
      words.refuse(word, text("may have bits that the device never drove; if 0x is a prefix, put it before every word, "
                              "with all {} digits after it",
                              digits_of(type)));
    }
    if (*value > mask_of(type)) {
      words.refuse(word,
                   text("is wider than the {} bits of {}: give one element in each word, or the file's type in a map",
                        bit_width(type), type));
    }
    values.push_back(*value);
  }
  const std::optional<Shape> shape = stated_shape(source, type);
  Tensor tensor =
      allocate(type, shape && element_count(*shape) == std::ssize(values) ? *shape : Shape{std::ssize(values)});
  if (!is_float(type)) narrow(values, tensor);
  for (Dim i = 0; is_float(type) && i < tensor.size(); ++i)
    std::memcpy(writable(tensor) + i * element_size(type), &values[i], element_size(type));
  return tensor;
}

bool has_hex_signature(std::string_view source, ElementType type) {
  return (stated_shape(source, type) || source.starts_with("// 0x00000000")) &&
         every_word(source, [&](std::string_view word) { return length_of(word) == digits_of(type); });
}

bool looks_like_bits(std::string_view source, ElementType type) {
  return bit_width(type) > 1 && every_word(source, [&](std::string_view word) {
           return length_of(word) == bit_width(type) && word.find_first_not_of("01_") == std::string_view::npos;
         });
}

bool has_only_digits(std::string_view source) {
  return every_word(source, [](std::string_view word) { return word.find_first_not_of("0123456789") == word.npos; });
}

std::string encode_hex(const Tensor& tensor) {
  const std::size_t size = element_size(tensor.type());
  std::string out = text("// {}\n", spec_of(tensor));
  for (Dim i = 0; i < tensor.size(); ++i) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, tensor.data<std::byte>() + i * size, size);
    out += text("{:0{}x}\n", bits & mask_of(tensor.type()), digits_of(tensor.type()));
  }
  return out;
}

}  // namespace qref
