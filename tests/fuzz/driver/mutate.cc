#include "fuzz/driver/mutate.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <vector>

namespace qref::fuzz {
namespace {

constexpr std::array kSmallNumbers{"0", "0", "1", "1", "2", "3", "4", "5", "8", "-1", "-2"};
constexpr std::array kEdgeNumbers{"31",
                                  "32",
                                  "63",
                                  "64",
                                  "127",
                                  "128",
                                  "255",
                                  "-128",
                                  "1000",
                                  "32767",
                                  "65536",
                                  "1000000",
                                  "1073741824",
                                  "2147483647",
                                  "-2147483648",
                                  "2147483648",
                                  "4294967295",
                                  "4294967296",
                                  "1099511627776",
                                  "4611686018427387904",
                                  "9223372036854775807",
                                  "-9223372036854775807",
                                  "-9223372036854775808"};
constexpr std::array kEdgeFloats{"0.5", "-0.0", "1e-45", "1e-30", "1e9", "1e19", "3e38", "-3e38", "inf", "-inf", "nan"};

using Pieces = std::vector<std::string_view>;

bool in_word(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '-' || c == '.'; }
bool is_number(std::string_view word) { return word.find_first_of("-0123456789") == 0; }

Pieces words_of(std::string_view source) {
  Pieces words;
  for (const auto* at = source.begin(); (at = std::find_if(at, source.end(), in_word)) != source.end();) {
    const auto* end = std::find_if_not(at, source.end(), in_word);
    words.emplace_back(at, end);
    at = end;
  }
  return words;
}

// From a word to the end of the word or the brackets after it: `dim: 3`, `node { ... }`, `shape": [1, 2]`.
std::string_view field_at(std::string_view word, std::string_view source) {
  int depth = 0;
  for (const auto* at = word.end(); at != source.end(); ++at) {
    if (*at == '{' || *at == '[') ++depth;
    if ((*at == '}' || *at == ']') && --depth <= 0) return {word.begin(), depth == 0 ? at + 1 : at};
    if (depth == 0 && in_word(*at)) {
      const auto* end = std::find_if_not(at, source.end(), in_word);
      return {word.begin(), end != source.end() && *end == '"' ? end + 1 : end};
    }
  }
  return word;
}

template <class Items>
auto one_of(const Items& items, std::minstd_rand& random) {
  return items[random() % items.size()];
}

// The words that follow `key`.
Pieces values_of(std::string_view key, const Pieces& words) {
  Pieces values;
  for (std::size_t k = 1; k < words.size(); ++k) {
    if (words[k - 1] == key) values.push_back(words[k]);
  }
  return values;
}

std::string with(const std::string& model, std::string_view old, std::string_view replacement) {
  return std::string(model).replace(old.data() - model.data(), old.size(), replacement);
}

std::string with_number_changed(const std::string& model, Pieces words, std::minstd_rand& random) {
  std::erase_if(words, [](std::string_view word) { return !is_number(word); });
  if (words.empty()) return model;
  const std::string_view old = one_of(words, random);
  const bool is_float = old.find('.') != std::string_view::npos || random() % 16 == 0;
  const char* number = random() % 2 == 0 ? one_of(kSmallNumbers, random)
                       : is_float        ? one_of(kEdgeFloats, random)
                                         : one_of(kEdgeNumbers, random);
  if (random() % 5 != 0) return with(model, old, number);
  // An extent is often written in several places, which must agree.
  std::string changed = model;
  for (auto word = words.rbegin(); word != words.rend(); ++word) {
    if (*word == old && random() % 8 != 0) changed.replace(word->data() - model.data(), old.size(), number);
  }
  return changed;
}

}  // namespace

std::string mutated(std::string model, std::minstd_rand& random) {
  const Pieces words = words_of(model);
  if (words.empty()) return model;
  const std::string_view field = field_at(one_of(words, random), model);
  switch (random() % 10) {
    case 0: return with(model, field, "");
    case 1: return with(model, field, std::string(field).append(is_number(field) ? "," : " ").append(field));
    case 2: return crossed(model, model, random);
    default: return with_number_changed(model, words, random);
  }
}

std::string crossed(std::string model, std::string_view donor, std::minstd_rand& random) {
  const Pieces words = words_of(model);
  if (words.size() < 2) return model;
  const std::size_t k = 1 + random() % (words.size() - 1);
  const Pieces values = values_of(words[k - 1], words_of(donor));
  if (values.empty()) return model;
  const std::string_view value = one_of(values, random);
  if (random() % 2 == 0) return with(model, words[k], value);
  const std::string_view field = field_at(words[k], model);
  return with(model, random() % 2 == 0 ? field : field.substr(0, 0), std::string(field_at(value, donor)) + " ");
}

}  // namespace qref::fuzz
