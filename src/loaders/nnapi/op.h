// What a lowering sees: an operation's declaration, and the values of its inputs.
#pragma once

#include "graph/expressions.h"
#include "graph/lowering.h"
#include "loaders/nnapi/declaration.h"
#include "tensor/error.h"

namespace qref::nnapi {

class Op : public Declaration {
 public:
  /// Invalid if a run omits an input that the row needs, or gives one too high a rank, or an empty one to an
  /// operation that takes none.
  Op(const Declaration& declaration, Lowering& lowering);

  Lowering& lowering() const { return lowering_; }

  /// Absent if it is omitted or not listed.
  Value optional_input(Key key) const;

  /// Invalid in those cases, and unless it has this rank or shape. kUnknownExtent stands for any extent.
  Value input(Key key) const;
  Value input_of_rank(Key key, Dim rank) const;
  Value input_of_shape(Key key, const Shape& shape) const;

  // Parameters, which may be constants or come at run time.
  Dim integer(Key key) const { return known_integer(input(key)); }
  Dim integer_or(Key key, Dim unlisted) const { return lists(key) ? integer(key) : unlisted; }
  Dim integer_from(Key key, Dim low, Dim high = INT32_MAX) const;  ///< Invalid outside [low, high].
  double real(Key key) const { return known_float(input(key)); }
  bool flag(Key key) const { return integer_or(key, 0) != 0; }  ///< False if it is not listed.
  Dims integers(Key key, Dim count = kUnknownExtent) const;     ///< Of a vector.
  Dim axis(Key key, Dim rank) const;   ///< Made non-negative. The last axis if it is not listed.
  Dims axes(Key key, Dim rank) const;  ///< Of a vector: made non-negative, ascending, and each once.

  /// A rank-4 input as NHWC, and an NHWC value in the operation's layout, as its BOOL "nchw" says.
  Value image(Key key) const;
  Value in_layout(Value nhwc) const;

  /// Invalid unless `value` has the output's declared type and shape.
  void set_output(Key key, Value value) const;

  /// The same for stored values that came from `source`, whose scale and zero point the output must keep.
  void set_raw_output(Key key, Value value, Key source) const;

 private:
  Lowering& lowering_;
};

/// x less these axes of extent 1. NNAPI has no tensor of rank 0, so that becomes [1].
Value without_axes(Value x, const Dims& axes);

}  // namespace qref::nnapi
