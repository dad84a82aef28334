#include "io/number_words.h"

#include <algorithm>

#include "loaders/common/words.h"
#include "tensor/error.h"

namespace qref {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr int kMostTitleLines = 3;

}  // namespace

NumberWords::NumberWords(std::string_view source, std::string_view punctuation)
    : separators_(text(" \t\r\n\f\v{}", punctuation)),
      word_ends_(separators_ + "/#"),
      rest_(source.substr(source.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0)) {}

void NumberWords::skip(std::size_t count) {
  count = std::min(count, rest_.size());
  line_ += static_cast<int>(std::ranges::count(rest_.substr(0, count), '\n'));
  rest_.remove_prefix(count);
}

std::string_view NumberWords::next() {
  const std::string_view start = rest_;
  while (true) {
    skip(rest_.find_first_not_of(separators_));
    if (rest_.starts_with("//") || rest_.starts_with('#')) {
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
  const std::string_view word = rest_.substr(0, rest_.find_first_of(word_ends_, 1));
  skip(word.size());
  return word;
}

void NumberWords::skip_titles(bool (*is_title_word)(std::string_view)) {
  NumberWords line_start = *this;
  for (int titles = 0; titles <= kMostTitleLines; ++titles) {
    NumberWords ahead = line_start;
    std::string_view word = ahead.next();
    if (word.empty()) return;
    const int line = ahead.line_;
    while (!word.empty() && ahead.line_ == line && !is_title_word(word)) word = ahead.next();
    if (word.empty() || ahead.line_ != line) {
      *this = line_start;
      return;
    }
    line_start = ahead;
    line_start.skip(line_start.rest_.find('\n'));
  }
}

void NumberWords::refuse(std::string_view word, const std::string& why) const {
  fail(Verdict::usage, text("\"{}\" {}", word.substr(0, 40), why), {line_, 1});
}

bool is_prose(std::string_view word) {
  if (word.find_first_not_of("0123456789abcdefABCDEFxXzZ_@-+.,") == std::string_view::npos) return false;
  const std::string name = lower_case(word.substr(word[0] == '-' || word[0] == '+' ? 1 : 0));
  return name != "nan" && name != "inf" && name != "infinity" && name != "true" && name != "false";
}

}  // namespace qref
