#include "io/decimal.h"

#include <algorithm>
#include <cmath>

#include "io/literal.h"
#include "io/number_words.h"
#include "tensor/elements.h"
#include "tensor/error.h"
#include "tensor/words.h"

namespace qref {
namespace {

constexpr std::string_view kPunctuation = ",;[]{}";
constexpr std::string_view kPunctuationButComma = kPunctuation.substr(1);
constexpr std::string_view kCellMarks = ",;\t";

bool is_digit(char c) { return '0' <= c && c <= '9'; }

// A line is a title only if none of its cells starts as a number does, so that a row with one bad cell is not lost.
bool has_no_number(std::string_view line) {
  NumberWords words(line, kPunctuation);
  bool starts_cell = true;
  for (std::string_view word = words.next(); !word.empty(); word = words.next()) {
    starts_cell = starts_cell || words.gap().find_first_of(kCellMarks) != std::string_view::npos;
    const auto first = std::ranges::find_if(word, is_alphanumeric);
    if (first == word.end()) continue;
    if (std::exchange(starts_cell, false) && (is_digit(*first) || is_named_number(word))) return false;
  }
  return true;
}

// Where the comma is the decimal mark, spreadsheets part cells with semicolons or tabs. Lists such as [1,2;3,4] and
// lines that end in a semicolon do not count.
bool has_decimal_commas(std::string_view source) {
  NumberWords words(source, kPunctuationButComma);
  words.skip_titles(has_no_number);
  bool parted = false;
  for (std::string_view word = words.next(); !word.empty(); word = words.next()) {
    const std::string_view gap = words.gap();
    const bool comma_parts = word.starts_with(',') || word.ends_with(',') || std::ranges::count(word, ',') > 1;
    if (comma_parts || gap.starts_with('[') || gap.ends_with('[')) return false;
    parted = parted || (gap.find_first_of(";\t") != gap.npos && gap.find_first_of("\r\n") == gap.npos);
  }
  return parted;
}

// As "1.000" and "-12,345".
bool may_group_thousands(std::string_view word) {
  if (word.starts_with('-')) word.remove_prefix(1);
  const std::size_t mark = word.find_first_of(".,");
  return 1 <= mark && mark <= 3 && word[0] != '0' && word.size() == mark + 4 &&
         std::ranges::all_of(word.substr(mark + 1), is_digit);
}

// The part of a gap that is on the line of the word before it, without any comment; and the part on that of the next.
std::string_view head_of(std::string_view gap) { return gap.substr(0, gap.find_first_of("#/\r\n")); }
std::string_view tail_of(std::string_view gap) { return gap.substr(gap.find_last_of("/\r\n") + 1); }

int count_of(std::string_view marks, std::string_view gap) {
  return static_cast<int>(std::ranges::count_if(gap, [&](char c) { return marks.find(c) != marks.npos; }));
}

// A tab may be an indent, a bracket shows a list, and a list's line may end in one comma.
bool has_empty_cell(std::string_view edge, int harmless_commas) {
  return count_of("[]{}", edge) == 0 && count_of(",;", edge) > harmless_commas;
}

// As in "[,1]" and "[1,,2]", but not "[1,]".
bool skips_item(std::string_view punctuation) {
  const auto has_nothing_between = [](char a, char b) { return a != ']' && a != '}' && (b == ',' || b == ';'); };
  return std::ranges::adjacent_find(punctuation, has_nothing_between) != punctuation.end();
}

DecimalText::Line start_line(const NumberWords& words) {
  const std::string_view gap = words.gap();
  const int column = count_of(kCellMarks, tail_of(gap));
  return {.number = words.line(),
          .column = column,
          .cells = column + 1,
          .tabs = count_of("\t", tail_of(gap)),
          .has_empty_cell = has_empty_cell(tail_of(gap), 0),
          .skips_item = skips_item(words.punctuation())};
}

void add_gap(DecimalText::Line& line, std::string_view gap) {
  line.cells += count_of(kCellMarks, head_of(gap));
  line.tabs += count_of("\t", head_of(gap));
  line.has_empty_cell = line.has_empty_cell || has_empty_cell(head_of(gap), 1);
}

// numpy.savetxt writes the integer 3 as 3.000000000000000000e+00.
template <class T>
std::optional<T> value_of(const std::string& word, ElementType type) {
  const std::optional<T> value = read_number<T>(word, type);
  if (value || is_float(type) || word.find_first_of(".+") == std::string::npos) return value;
  const std::optional<double> real = read_number<double>(word, ElementType::float64);
  if (!real || *real != std::trunc(*real) || !(std::abs(*real) < 0x1p53)) return std::nullopt;
  return read_number<T>(std::to_string(static_cast<std::int64_t>(*real)), type);
}

class DecimalReader {
 public:
  DecimalReader(std::string_view source, ElementType type, bool may_be_hex)
      : type_(type),
        decimal_commas_(has_decimal_commas(source)),
        words_(source, decimal_commas_ ? kPunctuationButComma : kPunctuation) {
    words_.skip_titles(may_be_hex ? has_prose : has_no_number);
  }

  template <class T>
  DecimalText read() {
    std::vector<T> values;
    std::vector<DecimalText::Line> lines;
    bool has_commas = false;
    for (std::string_view word = words_.next(); !word.empty(); word = words_.next()) {
      if (!lines.empty()) add_gap(lines.back(), words_.gap());
      if (lines.empty() || lines.back().number != words_.line()) {
        lines.push_back(start_line(words_));
      } else {
        check_no_empty_cell(word);
      }
      has_commas = has_commas || count_of(",", words_.punctuation()) > 0;
      values.push_back(element<T>(word));
      if (lines.back().count++ == 0) lines.back().first = static_cast<double>(values.back());
    }
    if (!lines.empty()) add_gap(lines.back(), words_.gap());
    if (!lines.empty() && skips_item(words_.punctuation())) lines.back().skips_item = true;
    const bool is_list = has_commas && count_of("]}", words_.punctuation()) > 0;
    DecimalText result{allocate(type_, {std::ssize(values)}), std::move(lines), is_list};
    narrow(values, result.values);
    return result;
  }

 private:
  void check_no_empty_cell(std::string_view word) const {
    const std::string_view gap = words_.gap();
    if (gap.find('/') == gap.npos && count_of(",;", gap) > 1)
      words_.refuse(word, "follows an empty cell, expected a number in each");
  }

  template <class T>
  T element(std::string_view word) {
    std::string number = lower_case(word);
    if (decimal_commas_) {
      const std::size_t at = number.find_first_of(".,");
      if (at != std::string::npos && mark_ == 0) mark_ = number[at];
      if (at != std::string::npos && (number[at] != mark_ || (!is_float(type_) && may_group_thousands(word))))
        words_.refuse(word, "may have a mark between its thousands: save the numbers without one");
      std::ranges::replace(number, ',', '.');
    }
    const std::optional<T> value = value_of<T>(number, type_);
    if (value) return *value;
    if (number == "x" || number == "z") words_.refuse(word, "has bits that the device never drove");
    if (number == "...") words_.refuse(word, "stands for values that were left out: print them all");
    const bool is_number = read_number<double>(number, ElementType::float64).has_value();
    words_.refuse(word, is_number ? text("is not a value of type {}: if the file holds another, say so in a map", type_)
                                  : "is not a decimal number");
  }

  ElementType type_;
  bool decimal_commas_;
  char mark_ = 0;  // The first decimal mark that was seen.
  NumberWords words_;
};

}  // namespace

DecimalText decode_decimal(std::string_view source, ElementType type, bool may_be_hex) {
  return with_wide_type(type, [&]<class T>(T) { return DecimalReader(source, type, may_be_hex).read<T>(); });
}

std::string encode_decimal(const Tensor& tensor) {
  std::string out;
  for (Dim i = 0; i < tensor.size(); ++i) out += element_text(tensor, i) + "\n";
  return out;
}

}  // namespace qref
