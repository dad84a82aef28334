#include "loaders/tflite/table.h"

#include <map>

#include "loaders/tflite/loader.h"

namespace qref::tflite {
namespace {

constexpr std::initializer_list<Rows (*)()> kFamilies = {
    activation_rows, arithmetic_rows, control_flow_rows, convolution_rows, detection_rows, image_rows,
    indexing_rows,   math_rows,       movement_rows,     ordering_rows,    product_rows,   quantizer_rows,
    recurrent_rows,  shape_rows,      signal_rows,       softmax_rows,     sum_rows,
};

const std::map<std::string_view, Row>& rows_by_name() {
  static const auto table = [] {
    std::map<std::string_view, Row> rows;
    for (const auto family : kFamilies) {
      for (const Row& row : family()) rows.emplace(row.name, row);
    }
    return rows;
  }();
  return table;
}

}  // namespace

const Row* find_row(std::string_view name) {
  const auto found = rows_by_name().find(name);
  return found == rows_by_name().end() ? nullptr : &found->second;
}

std::vector<std::string> supported_operators() {
  std::vector<std::string> names;
  for (const auto& [name, row] : rows_by_name()) names.emplace_back(name);
  return names;
}

}  // namespace qref::tflite
