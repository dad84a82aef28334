#include "loaders/onnx/file/scanner.h"

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <limits>

#include "tensor/error.h"
#include "tensor/words.h"

namespace qref::onnx {
namespace {

constexpr std::string_view kBlanks = " \t\r\n\f\v";

bool is_blank(char c) { return kBlanks.find(c) != std::string_view::npos; }
bool is_digit(char c) { return '0' <= c && c <= '9'; }

template <class Test>
std::string_view leading(std::string_view words, Test test) {
  return {words.begin(), std::ranges::find_if_not(words, test)};
}

}  // namespace

void Scanner::step() {
  if (source_[at_++] != '\n') return;
  ++line_;
  line_start_ = at_;
}

std::string_view Scanner::skip(std::size_t count) {
  const std::string_view passed = rest().substr(0, count);
  for (std::size_t k = 0; k < passed.size(); ++k) step();
  for (bool in_comment = false; !at_end(); step()) {
    const char c = source_[at_];
    in_comment = c == '#' || (in_comment && c != '\n');
    if (!in_comment && !is_blank(c)) break;
  }
  return passed;
}

bool Scanner::accept(std::string_view symbol) {
  if (!next_is(symbol)) return false;
  skip(symbol.size());
  return true;
}

void Scanner::expect(std::string_view symbol) {
  if (!accept(symbol)) fail_expecting(text("\"{}\"", symbol));
}

std::string_view Scanner::peek_word() const {
  return leading(rest(), [](char c) { return is_alphanumeric(c) || c == '_'; });
}

std::string_view Scanner::peek_number() const {
  return leading(rest(), [](char c) { return is_alphanumeric(c) || c == '_' || c == '-' || c == '+' || c == '.'; });
}

bool Scanner::next_is_name() const { return next_is("\"") || (!peek_word().empty() && !is_digit(source_[at_])); }

bool Scanner::next_is_number() const {
  const std::string word = lower_case(peek_number());
  return word == "inf" || word == "infinity" || word == "nan" || (!word.empty() && !next_is_name());
}

bool Scanner::next_is_integer() const {
  const std::string_view digits = peek_number().substr(next_is("-") ? 1 : 0);
  return !digits.empty() && std::ranges::all_of(digits, is_digit);
}

std::string Scanner::name() {
  if (!next_is_name()) fail_expecting("a name");
  return next_is("\"") ? quoted() : std::string(skip(peek_word().size()));
}

// A backslash stands before a character that is to be taken as it is.
std::string Scanner::quoted() {
  if (!next_is("\"")) fail_expecting("a string in double quotes");
  const std::string_view ahead = rest();
  std::string value;
  std::size_t end = 1;
  for (; end < ahead.size() && ahead[end] != '"'; ++end) {
    if (ahead[end] == '\\' && end + 1 < ahead.size()) ++end;
    value += ahead[end];
  }
  if (end == ahead.size()) fail(Verdict::invalid, kEndsTooSoon, place());
  skip(end + 1);
  return value;
}

std::string_view Scanner::until(std::string_view stops) {
  return skip(leading(rest(), [&](char c) { return !is_blank(c) && stops.find(c) == std::string_view::npos; }).size());
}

std::string_view Scanner::extent() {
  Dim depth = 0;
  const std::string_view words = leading(rest(), [&depth](char c) {
    depth += c == '(' ? 1 : c == ')' ? -1 : 0;
    return depth >= 0 && c != '\n' && c != '#' && c != ']' && (c != ',' || depth > 0);
  });
  return skip(words.find_last_not_of(kBlanks) + 1);
}

template <class T>
T Scanner::number() {
  const std::string_view word = peek_number();
  T value = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value);
  if (error != std::errc() || end != word.data() + word.size()) {
    if constexpr (std::is_integral_v<T>) {
      fail_expecting(
          text("a whole number from {} to {}", std::numeric_limits<T>::min(), std::numeric_limits<T>::max()));
    } else {
      fail_expecting(text("a number within the range of float{}", 8 * sizeof(T)));
    }
  }
  skip(word.size());
  return value;
}

template std::int32_t Scanner::number();
template std::int64_t Scanner::number();
template std::uint64_t Scanner::number();
template float Scanner::number();
template double Scanner::number();

void Scanner::fail_expecting(std::string_view wanted) const {
  constexpr std::size_t kMostQuoted = 40;
  if (at_end()) fail(Verdict::invalid, kEndsTooSoon, place());
  const std::string_view found = rest().substr(0, std::clamp<std::size_t>(peek_number().size(), 1, kMostQuoted));
  fail(Verdict::invalid, text("syntax error: found \"{}\", expected {}", found, wanted), place());
}

}  // namespace qref::onnx
