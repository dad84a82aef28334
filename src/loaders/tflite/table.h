// The table of TFLite operators: for each, what it takes and the function that lowers it.
#pragma once

#include <string_view>
#include <vector>

#include "tensor/shape.h"

namespace qref::tflite {

class Op;

/// How many operands an operator lists, omitted ones included.
struct Count {
  static constexpr Dim kAny = INT32_MAX;

  constexpr Count(Dim exactly) : least(exactly), most(exactly) {}
  constexpr Count(Dim from, Dim to) : least(from), most(to) {}

  Dim least;
  Dim most;
};

struct Row {
  std::string_view name;  ///< A builtin operator's, or a custom_code.
  Count inputs;
  Count outputs;
  void (*lower)(Op&);
  std::string_view options;  ///< Its table in options.fbs, if it reads one.

  /// The inputs that it updates in place with Op::set_state(), if they are variables.
  Dims state;

  /// The options, separated by blanks, that give the numbers of the subgraphs which it calls.
  std::string_view subgraphs;

  bool uses_resources = false;  ///< It reads or writes a Runner::variable().
};

using Rows = std::vector<Row>;

// Each family is a file of that name in operators/.
Rows activation_rows();
Rows arithmetic_rows();
Rows control_flow_rows();
Rows convolution_rows();
Rows detection_rows();
Rows image_rows();
Rows indexing_rows();
Rows math_rows();
Rows movement_rows();
Rows ordering_rows();
Rows product_rows();
Rows quantizer_rows();
Rows recurrent_rows();
Rows shape_rows();
Rows signal_rows();
Rows softmax_rows();
Rows sum_rows();

/// Null if the operator is not supported.
const Row* find_row(std::string_view name);

}  // namespace qref::tflite
