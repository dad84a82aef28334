#include "io/text_tensor.h"

#include <algorithm>

#include "io/decimal.h"
#include "io/hex.h"
#include "tensor/boundary.h"
#include "tensor/elements.h"
#include "tensor/error.h"

namespace qref {
namespace {

void refuse_transpose(const DecimalText& table, const Shape& expected) {
  Shape matrix = expected;
  std::erase(matrix, 1);
  if (table.lines.empty()) return;
  if (matrix.size() != 2 || matrix[0] == matrix[1] || std::ssize(table.lines) != matrix[1]) return;
  if (std::ranges::any_of(table.lines, [&](const auto& line) { return line.count != matrix[0]; })) return;
  usage_error(
      "it has {} lines of {} numbers, which may be the transpose of {}: if so, give its axes in a map, and if not, "
      "save one row or one number on each line",
      matrix[1], matrix[0], expected);
}

// Each line must lie within one slice of the open axis, or be whole slices.
void refuse_shifted_lines(const DecimalText& table, Dim slice) {
  Dim filled = 0;
  for (const DecimalText::Line& line : table.lines) {
    const int count = line.count;
    if (filled + count > slice && (filled > 0 || count % slice != 0)) {
      fail(Verdict::usage,
           text("this line has {} numbers, where {} would complete a row of {}: fill any empty cell, take out any "
                "column of indices or labels, or save one number on each line",
                count, slice - filled, slice),
           {line.number, 1});
    }
    filled = (filled + count) % slice;
  }
}

// Whether some last axes have this many elements.
bool is_row_width(int count, const Shape& shape) {
  for (auto axis = shape.begin(); axis != shape.end(); ++axis) {
    if (element_count(Shape(axis, shape.end())) == count) return true;
  }
  return false;
}

// Empty columns beside a block of whole slices do no harm. An indent or a last comma is taken for an empty cell only
// if the lines differ although each has as many cells, as a spreadsheet's do, or if tabs alone make it a row's width.
// A list in brackets may be broken into lines anywhere.
void refuse_empty_cells(const DecimalText& table, Dim slice, const Shape& shape) {
  using Line = DecimalText::Line;
  if (table.lines.empty()) return;
  const Line fullest = std::ranges::max(table.lines, {}, &Line::count);
  const auto is_alike = [&](const Line& line) { return line.count == fullest.count && line.column == fullest.column; };
  if (std::ranges::all_of(table.lines, is_alike) && fullest.count % slice == 0) return;
  const bool is_sheet = fullest.count <= fullest.cells &&
                        std::ranges::all_of(table.lines, [&](const Line& line) { return line.cells == fullest.cells; });
  const bool is_row_wide = is_row_width(fullest.cells, shape);
  for (const Line& line : table.lines) {
    const bool is_tabbed_row = is_row_wide && line.tabs + 1 == line.cells;
    const bool lacks_cell =
        line.has_empty_cell || (is_sheet && (!is_alike(line) || (is_tabbed_row && line.count < line.cells)));
    if (table.is_list ? line.skips_item : lacks_cell) {
      const char* way_out = is_tabbed_row ? ": fill it, or take out the tabs at the ends of the lines" : "";
      fail(Verdict::usage, text("this line has an empty cell, expected a number in each{}", way_out), {line.number, 1});
    }
  }
}

// Lines that are each one longer than some axes' elements, and whose first numbers count up from 0 or 1.
void refuse_numbered_lines(const DecimalText& table, const Shape& shape) {
  const std::vector<DecimalText::Line>& lines = table.lines;
  if (lines.size() < 2 || lines[0].count < 2 || (lines[0].first != 0 && lines[0].first != 1)) return;
  const auto breaks_count = [](const auto& a, const auto& b) { return b.count != a.count || b.first != a.first + 1; };
  if (std::ranges::adjacent_find(lines, breaks_count) != lines.end()) return;
  const int count = lines[0].count;
  if (!is_row_width(count, shape) && (count == 2 || is_row_width(count - 1, shape))) {
    usage_error(
        "its first column counts the lines, so it may hold indices: if so, take it out, and if not, "
        "save one number on each line");
  }
}

// Where the count of the numbers gives an extent, nothing else would show that cells are missing or added, which
// shifts all that follow.
void check_open_table(const DecimalText& table, Shape shape) {
  const auto open = std::ranges::find(shape, kUnknownExtent);
  *open = 1;
  const Dim unit = element_count(shape);
  if (unit == 0 || table.values.size() % unit != 0) return;  // The caller refuses that by the count.
  *open = table.values.size() / unit;
  const Dim slice = element_count(Shape(open + 1, shape.end()));
  refuse_shifted_lines(table, slice);
  refuse_empty_cells(table, slice, shape);
  refuse_numbered_lines(table, shape);
  refuse_transpose(table, shape);
}

Tensor values_of(const DecimalText& table, const std::optional<Shape>& expected) {
  const auto open_axes = expected ? std::ranges::count(*expected, kUnknownExtent) : -1;
  if (open_axes == 0) refuse_transpose(table, *expected);
  if (open_axes == 1) check_open_table(table, *expected);
  return table.values;
}

// A fault that is not in the text, such as a lack of memory, says nothing about its base.
template <class Work>
auto attempt(Work&& work) {
  auto result = guarded(work);
  if (result.status().verdict != Verdict::usage) unwrap(result.status());
  return result;
}

}  // namespace

bool is_text(std::string_view bytes) {
  return std::ranges::none_of(bytes, [](unsigned char c) { return c < ' ' && (c < '\t' || c > '\r'); });
}

Tensor decode_text(std::string_view source, ElementType type, Base base, const std::optional<Shape>& expected) {
  if (base == Base::decimal) return values_of(decode_decimal(source, type), expected);
  if (base == Base::hex || has_hex_signature(source, type)) return decode_hex(source, type);

  const Result<Tensor> hex = attempt([&] { return decode_hex(source, type); });
  const Result<DecimalText> decimal = attempt([&] { return decode_decimal(source, type, /*may_be_hex=*/true); });
  if (!hex.ok() && !decimal.ok()) {
    // The reading that gets further is the likelier one.
    Status fault = hex.status().place.line > decimal.status().place.line ? hex.status() : decimal.status();
    if (hex.status().place.line == decimal.status().place.line && hex.status().reason != fault.reason)
      fault.reason = text("as decimal, {}; as hex, {}", fault.reason, hex.status().reason);
    throw Error{fault};
  }
  // Digits alone may be decimal numbers with a fault, such as an empty cell.
  if (!decimal.ok() && !has_only_digits(source)) return *hex;
  if (hex.ok() && !(decimal.ok() && identical(reshaped(*hex, {hex->size()}), decimal->values))) {
    usage_error(
        "its words could be decimal or hex: name the file .csv or .dec if they are decimal and .hex if they are hex, "
        "or give its \"form\" in a map");
  }
  return values_of(*decimal, expected);
}

}  // namespace qref
