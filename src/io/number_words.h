// Splitting a text of numbers into words, whether they are hex or decimal.
#pragma once

#include <string>
#include <string_view>

namespace qref {

/// Passes over a byte-order mark, separators and comments (`#`, `//` and `/* */`). A quoted cell is one word.
class NumberWords {
 public:
  /// White space always separates words, and so does each of `punctuation`.
  NumberWords(std::string_view source, std::string_view punctuation);

  /// Empty at the end.
  std::string_view next();

  /// Passes over up to three lines of titles and column names, if something else follows them.
  void skip_titles(bool (*is_title)(std::string_view line));

  /// The line of the last word, and all that stood between it and the word before.
  int line() const { return line_; }
  std::string_view gap() const { return gap_; }

  /// That in the gap, outside its comments.
  std::string_view punctuation() const { return punctuation_; }

  /// A usage error at that word.
  [[noreturn]] void refuse(std::string_view word, const std::string& why) const;

 private:
  void skip(std::size_t count);

  std::string separators_;
  std::string word_ends_;
  std::string_view rest_;
  std::string_view gap_;
  std::string punctuation_;
  const char* line_start_ = rest_.data();
  int line_ = 1;
};

/// Whether the line has a word that is no number in either base, not even one with undriven bits.
bool has_prose(std::string_view line);

/// Whether the word is nan, inf, true or the like.
bool is_named_number(std::string_view word);

}  // namespace qref
