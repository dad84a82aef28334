#include "loaders/nnapi/table.h"

#include <algorithm>

#include "loaders/nnapi/codes.h"
#include "loaders/nnapi/loader.h"

namespace qref::nnapi {
namespace {

constexpr std::initializer_list<Rows (*)()> kFamilies = {
    arithmetic_rows, control_flow_rows, detection_rows,      function_rows,  hashing_rows,   image_rows,   lookup_rows,
    movement_rows,   product_rows,      quantized_lstm_rows, recurrent_rows, reduction_rows, regions_rows,
};

std::vector<Rows> rows_by_type() {
  std::vector<Rows> table(kOperationCount);
  for (const auto family : kFamilies) {
    for (const Row& row : family()) table[static_cast<std::size_t>(row.type)].push_back(row);
  }
  return table;
}

}  // namespace

const Rows& rows_of(OperationType type) {
  static const std::vector<Rows> table = rows_by_type();
  return table.at(static_cast<std::size_t>(type));
}

std::vector<std::string> supported_operators() {
  std::vector<std::string> names;
  for (int code = 0; code < kOperationCount; ++code) {
    const auto type = static_cast<OperationType>(code);
    if (!rows_of(type).empty() && rows_of(type).front().lower != nullptr) names.emplace_back(name_of(type));
  }
  std::ranges::sort(names);
  return names;
}

}  // namespace qref::nnapi
