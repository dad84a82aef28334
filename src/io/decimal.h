// Decimal numbers as programs and spreadsheets save them: in lines, as CSV, or as bracketed lists.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "qref/tensor.h"

namespace qref {

struct DecimalText {
  struct Line {
    int number = 0;
    int count = 0;   ///< Of its values.
    int column = 0;  ///< The cell of the first, from 0.
    int cells = 0;   ///< That commas, semicolons and tabs part it into.
    int tabs = 0;
    bool has_empty_cell = false;  ///< At its start or end, unless it is a line of a list.
    bool skips_item = false;      ///< What stands for that in a list.
    double first = 0;
  };

  Tensor values;            ///< A vector, in the order of the text.
  std::vector<Line> lines;  ///< Those that hold any.
  bool is_list = false;     ///< Commas part it, and a bracket closes it.
};

/// Takes comments, titles, column names, quoted cells, and decimal commas where semicolons or tabs part the cells.
/// Floats are rounded to `type`; an integer may be written as a float that is whole. A fault is a usage error with its
/// line. If the text `may_be_hex`, its titles are those that decode_hex() skips: "ab" and "x" are none.
DecimalText decode_decimal(std::string_view source, ElementType type, bool may_be_hex = false);

/// One element on each line, with as many digits as it takes to read it back.
std::string encode_decimal(const Tensor& tensor);

}  // namespace qref
