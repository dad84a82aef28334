#include "io/number_words.h"

#include <algorithm>
#include <array>
#include <iterator>

#include "tensor/error.h"
#include "tensor/words.h"

namespace qref {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr int kMostTitleLines = 3;

// What a spreadsheet saves for a formula that failed is no comment.
bool starts_with_error_cell(std::string_view rest) {
  return std::ranges::any_of(std::array{"#N/A", "#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"},
                             [&](const char* cell) { return rest.starts_with(cell); });
}

// As in "n/a", where it starts no comment.
bool starts_with_lone_slash(std::string_view rest) {
  return rest.starts_with('/') && !rest.starts_with("//") && !rest.starts_with("/*");
}

}  // namespace

NumberWords::NumberWords(std::string_view source, std::string_view punctuation)
    : separators_(text(" \t\r\n\f\v{}", punctuation)),
      word_ends_(separators_ + "/#"),
      rest_(source.substr(source.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0)) {}

void NumberWords::skip(std::size_t count) {
  count = std::min(count, rest_.size());
  for (std::size_t at = 0; at < count; ++at) {
    if (rest_[at] == '\n' || (rest_[at] == '\r' && !rest_.substr(at).starts_with("\r\n"))) {
      ++line_;
      line_start_ = rest_.data() + at + 1;
    }
  }
  rest_.remove_prefix(count);
}

std::string_view NumberWords::next() {
  const std::string_view start = rest_;
  punctuation_.clear();
  while (true) {
    const std::string_view separators = rest_.substr(0, rest_.find_first_not_of(separators_));
    std::ranges::copy_if(separators, std::back_inserter(punctuation_), [](char c) { return c > ' '; });
    skip(separators.size());
    if (rest_.starts_with("//") || (rest_.starts_with('#') && !starts_with_error_cell(rest_))) {
      skip(rest_.find_first_of("\r\n"));
    } else if (rest_.starts_with("/*")) {
      skip(rest_.find("*/", 2));
      skip(2);
    } else if (rest_.starts_with("\"\"")) {
      skip(2);
    } else {
      break;
    }
  }
  gap_ = start.substr(0, start.size() - rest_.size());
  if (rest_.starts_with('"')) {
    if (const std::size_t close = rest_.find_first_of("\"\n", 1); close != rest_.npos && rest_[close] == '"') {
      const std::string_view cell = rest_.substr(1, close - 1);
      skip(close + 1);
      return cell;
    }
  }
  std::size_t end = rest_.find_first_of(word_ends_, 1);
  while (end != rest_.npos && starts_with_lone_slash(rest_.substr(end))) end = rest_.find_first_of(word_ends_, end + 1);
  const std::string_view word = rest_.substr(0, end);
  skip(word.size());
  return word;
}

void NumberWords::skip_titles(bool (*is_title)(std::string_view line)) {
  NumberWords ahead = *this;
  for (int titles = 0; titles <= kMostTitleLines; ++titles) {
    NumberWords line_start = ahead;
    if (ahead.next().empty()) return;
    const std::string_view rest = line_start.rest_.substr(ahead.gap_.size());
    if (!is_title(rest.substr(0, rest.find_first_of("\r\n")))) {
      *this = std::move(line_start);
      return;
    }
    ahead.skip(ahead.rest_.find_first_of("\r\n"));
  }
}

void NumberWords::refuse(std::string_view word, const std::string& why) const {
  const auto column = static_cast<int>(gap_.data() + gap_.size() - line_start_) + 1;
  fail(Verdict::usage, text("\"{}\" {}", word.substr(0, 40), why), {line_, column});
}

bool has_prose(std::string_view line) {
  NumberWords words(line, ",;[]{}");
  for (std::string_view word = words.next(); !word.empty(); word = words.next()) {
    const bool is_numeral = word.find_first_not_of("0123456789abcdefABCDEFxXzZ_@-+.") == std::string_view::npos;
    if (!is_numeral && !is_named_number(word)) return true;
  }
  return false;
}

bool is_named_number(std::string_view word) {
  const std::string name = lower_case(word.substr(word.starts_with('-') || word.starts_with('+') ? 1 : 0));
  return name == "nan" || name == "inf" || name == "infinity" || name == "true" || name == "false";
}

}  // namespace qref
