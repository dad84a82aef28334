// What Rnn, Gru and Lstm share: their operands and results, and the walk along a sequence in one direction.
//
// There are T steps, a batch of B, I inputs, U units, G gates and O outputs; O is U unless there is a projection.
// A step works in binary64, and each result is rounded once from that. The state passes to the next step as float32,
// unless the results are float64.
#pragma once

#include <functional>
#include <initializer_list>
#include <span>
#include <string_view>
#include <vector>

#include "ops/operator.h"

namespace qref::ops::recurrence {

/// The position of each operand. All but the lengths are floats, and an absent bias or state is +0.
struct In {
  static constexpr int kInput = 0;             ///< x, [T, B, I]
  static constexpr int kInputWeights = 1;      ///< W, [G U, I]: each gate's rows in turn
  static constexpr int kRecurrentWeights = 2;  ///< R, [G U, O]
  static constexpr int kInputBias = 3;         ///< Wb, [G U], optional
  static constexpr int kRecurrentBias = 4;     ///< Rb, [G U], optional
  static constexpr int kInitialHidden = 5;     ///< h, [B, O], optional
  static constexpr int kLengths = 6;           ///< Of each row's sequence, integers [B], each 0 to T. T if absent
  static constexpr int kCount = 7;
};

/// The position of each result. Steps are in the input's order whatever the direction, and are 0 past a row's length.
/// A last state is that of the last step that the row ran, and 0 if it ran none.
struct Out {
  static constexpr int kHiddenSteps = 0;  ///< [T, B, O]
  static constexpr int kLastHidden = 1;   ///< [B, O]
  static constexpr int kGateSteps = 2;    ///< [T, B, G U], of Gru and Lstm
  static constexpr int kCellSteps = 3;    ///< [T, B, U], of Lstm
  static constexpr int kLastCell = 4;     ///< [B, U], of Lstm
};

struct Sizes {
  Dim steps;
  Dim batch;
  Dim units;
  Dim outputs;
};

/// For shape rules: checks the operands of In for a cell of this many gates.
Sizes check_operands(InputSpecs in, Dim gates, bool has_projection = false);

/// For shape rules: invalid unless `operand` is absent or is a float of this shape.
void check_floats(std::string_view role, const Spec& operand, const Shape& shape);

/// The work of a layer in which each row of x, the first operand, meets each element of these weights once.
double layer_work(InputSpecs in, InputSpecs out, std::initializer_list<int> weights);

using Vector = std::vector<double>;
using Row = std::span<const double>;

/// A float tensor in binary64, as rows along its last axis.
class Matrix {
 public:
  explicit Matrix(const Tensor& tensor);
  Row row(Dim index) const { return Row(elements_).subspan(index * columns_, columns_); }

 private:
  Vector elements_;
  Dim columns_;
};

/// sum + a[0] b[0] + a[1] b[1] + ..., from left to right.
double add_products(double sum, Row a, Row b);

/// The operands that every cell has, in binary64.
struct Weights {
  explicit Weights(Inputs in);

  /// +0, then the terms of W x, then those of R h, for one row of the weights.
  double products(Dim row, Row x, Row h) const {
    return add_products(add_products(0, input.row(row), x), recurrent.row(row), h);
  }

  /// (sum + Wb) + Rb
  double add_biases(double sum, Dim row) const { return sum + input_bias[row] + recurrent_bias[row]; }

  Matrix input;
  Matrix recurrent;
  Vector input_bias;
  Vector recurrent_bias;
};

/// What one row of the batch holds after a step. `gates` and `cell` are empty for an operator that has none.
struct State {
  Vector hidden;
  Vector gates;
  Vector cell;
};

/// How many steps each row runs. Invalid unless each is 0 to T.
Dims row_lengths(Inputs in);

struct Walk {
  bool reverse = false;  ///< Each row starts at its own last step.
  Tensor initial_cell;
  /// Optional. It may change the states of the whole batch before each step. A row that did not run the previous step
  /// holds 0.
  std::function<void(std::span<State> batch)> before_step;
};

using Step = std::function<State(Row x, const State& previous)>;

/// Takes every row through its sequence, and fills those results of Out that `out` has.
void run_sequence(Inputs in, Outputs out, const Walk& walk, const Step& step);

}  // namespace qref::ops::recurrence
