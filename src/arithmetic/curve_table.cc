#include "arithmetic/curve_table.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <span>

#include "tensor/element_type.h"
#include "tensor/error.h"
#include "tensor/words.h"

namespace qref {
namespace {

using enum ElementType;

template <class Number>
Number number_in(std::string_view word, std::string_view what) {
  Number number{};
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
  if (error != std::errc() || end != word.data() + word.size())
    usage_error("a table's {} is \"{}\", expected a {}number", what, word, std::is_integral_v<Number> ? "whole " : "");
  return number;
}

std::int64_t integer_in(std::string_view word, std::string_view what, std::int64_t least, std::int64_t most) {
  const auto number = number_in<std::int64_t>(word, what);
  if (number < least || number > most) usage_error("a table's {} is {}, expected {} to {}", what, number, least, most);
  return number;
}

CurveTable::Side parse_side(std::string_view spelling) {
  const std::vector<std::string_view> words = split_words(spelling, '/');
  if (words.size() != 1 && words.size() != 3)
    usage_error("a table's input or output is \"{}\", expected TYPE or TYPE/SCALE/ZERO", spelling);
  CurveTable::Side side;
  for (const ElementType type : {int8, uint8, int16, uint16}) {
    if (words[0] == printable(type)) side.type = type;
  }
  if (side.type == undefined)
    usage_error("a table's type is \"{}\", expected one of: int8, uint8, int16, uint16", words[0]);
  if (words.size() == 1) return side;
  side.scale = number_in<float>(words[1], "scale") + 0.0F;  // -0 matches what 0 does, so it is spelt the same.
  if (!std::isfinite(*side.scale)) usage_error("a table's scale is {}, expected a finite one", words[1]);
  side.zero = integer_in(words[2], "zero point", lowest(side.type), highest(side.type));
  return side;
}

std::string spelling_of_side(const CurveTable::Side& side) {
  return side.scale ? text("{}/{}/{}", side.type, *side.scale, side.zero) : text("{}", side.type);
}

}  // namespace

CurveTable parse_table(std::string_view spelling) {
  const std::vector<std::string_view> words = split_words(spelling, ':');
  if (words.size() < 3)
    usage_error("the table \"{}\" is too short, expected FUNCTION:INPUT:OUTPUT:X=Y:X=Y...", spelling);
  if (!is_curve_name(words[0]))
    usage_error("a table's function is \"{}\", expected one of: {}", words[0],
                std::vector<std::string>(std::begin(kCurveNames), std::end(kCurveNames)));
  CurveTable table{std::string(words[0]), parse_side(words[1]), parse_side(words[2])};
  // An interpolated table has one entry past the last input, and an entry may lie outside the output's range.
  const std::int64_t range = std::int64_t{1} << bit_width(table.output.type);
  for (const std::string_view entry : std::span(words).subspan(3)) {
    const std::size_t equals = entry.find('=');
    if (equals == std::string_view::npos) usage_error("a table has the entry \"{}\", expected X=Y", entry);
    const std::int64_t x =
        integer_in(entry.substr(0, equals), "input", lowest(table.input.type), highest(table.input.type) + 1);
    const std::int64_t y = integer_in(entry.substr(equals + 1), text("entry for {}", x),
                                      lowest(table.output.type) - range, highest(table.output.type) + range);
    if (!table.entries.emplace(x, y).second) usage_error("a table has two entries for {}", x);
  }
  return table;
}

std::string heading_of(const CurveTable& table) {
  return text("{}:{}:{}", table.function, spelling_of_side(table.input), spelling_of_side(table.output));
}

std::string spelling_of_table(const CurveTable& table) {
  std::string spelling = heading_of(table);
  for (const auto& [x, y] : table.entries) spelling += text(":{}={}", x, y);
  return spelling;
}

}  // namespace qref
