// What a WebNN lowering function sees, and the tables that hold those functions.
#pragma once

#include <string_view>
#include <vector>

#include "graph/lowering.h"
#include "loaders/webnn/field.h"

namespace qref::webnn {

/// The types that an operand may have. Empty for any of the ten.
using Types = std::vector<ElementType>;

Types floats();
Types signed_numbers();  ///< Floats, int8, int32 and int64.
Types wide_numbers();    ///< Floats, and integers of 32 or 64 bits.

/// One operation. Its operands and options go by their names in schema.cc.
class Call {
 public:
  /// `inputs` are those of `lowering`, with pending permutations applied.
  Call(Lowering& lowering, const Field& fields, Values inputs, ImageLayout layout);

  Lowering& lowering() const { return lowering_; }
  ImageLayout layout() const { return layout_; }

  /// An option, as in op["axis"].integer() or op["direction"].word().
  const Field& operator[](std::string_view name) const { return fields_[name]; }

  /// Absent if it is null.
  Value input(std::string_view name = "input") const;
  const Values& inputs() const { return inputs_; }

  /// The same, but invalid unless it is absent or has one of these types, or this type and shape.
  Value input(std::string_view name, const Types& types) const;
  Value input(std::string_view name, ElementType type, const Shape& shape) const;

  /// The same, but invalid unless it has this rank.
  Value input_of_rank(std::string_view name, Dim rank, const Types& types = {}) const;

  /// As declared. Some options exist only here, such as the target of a reshape.
  Spec output(Dim index = 0) const;

  /// Invalid unless the first output is declared so. For use before a wrong option can make a tensor past the limits.
  void check_output_shape(const Shape& inferred) const;

  /// The option "axis", which must be below `rank`, and an array of such axes, none of which may repeat.
  Dim axis(Dim rank) const;
  Dims axes(std::string_view name, Dim rank) const;

  /// An array of integers, which must have one for each of `rank` axes.
  Dims per_axis(std::string_view name, Dim rank) const;

  /// A Number, as a scalar of this type: rounded to a float, or truncated and saturated to an integer.
  Value number(const Field& field, ElementType type) const;

 private:
  Lowering& lowering_;
  const Field& fields_;
  Values inputs_;
  ImageLayout layout_;
};

struct Row {
  std::string_view type;  ///< The member of Operation, and after a dot its kind if it has one: "reduce.kSum".
  Types first_input;      ///< Checked before `lower` is called.

  /// Checks the operation's other rules and gives its outputs, which must be as many as, and like, those declared.
  Values (*lower)(const Call& op);
};
using Rows = std::vector<Row>;

// Each is defined in the file of that name, and listed in loader.cc.
Rows activation_rows();
Rows elementwise_rows();
Rows image_rows();
Rows movement_rows();
Rows recurrent_rows();
Rows reduction_rows();

}  // namespace qref::webnn
