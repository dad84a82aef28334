// One operator as its lowering sees it: its operands with their quantization, and its options.
#pragma once

#include <initializer_list>
#include <memory>
#include <optional>
#include <string_view>

#include "graph/expressions.h"
#include "graph/lowering.h"
#include "loaders/tflite/file/source.h"
#include "loaders/tflite/table.h"
#include "recipes/quantized.h"
#include "tensor/element_type.h"
#include "tensor/error.h"

namespace qref::tflite {

/// What an operation's lowering keeps of the file.
struct Statement {
  std::shared_ptr<const Source> source;  ///< It owns `graph` and `op`.
  const Subgraph* graph;
  const FileOperator* op;
  const Row* row;
  Dims updated;  ///< The inputs whose new values follow the file's outputs among the Operation's.
  std::vector<std::shared_ptr<const Program>> subprograms;  ///< As Row::subgraphs lists them.
  Dim resource = 0;                                         ///< The number of the variable that a VAR_HANDLE names.

  /// A field of the row's table. As in LiteRT, all are 0 or empty if the operator lacks that table, whatever their
  /// defaults.
  const Field& option(std::string_view name) const;
};

using Types = std::initializer_list<ElementType>;

/// The numbers of inputs and outputs are within the row's.
class Op {
 public:
  Op(Lowering& lowering, const Statement& statement) : lowering_(lowering), statement_(statement) {}

  Lowering& lowering() const { return lowering_; }
  const Statement& statement() const { return statement_; }
  const std::string& name() const { return statement_.op->type; }

  // Inputs. All but optional_input() are invalid if it is omitted or not listed.
  Dim input_count() const { return lowering_.input_count(); }
  const Values& inputs() const { return lowering_.inputs(); }
  Value optional_input(Dim index) const { return lowering_.optional_input(index); }
  Value input(Dim index = 0) const { return lowering_.input(index); }
  Value input_of_rank(Dim index, Dim rank) const;
  Value input_of_shape(Dim index, const Shape& shape) const;  ///< kUnknownExtent stands for any extent.
  Value input_of_type(Dim index, Types allowed) const;

  /// An input that must have the type of the first output.
  Value input_like_output(Dim index = 0) const;

  // Integer inputs that are read as parameters. They may be constants or be computed.
  Dims input_integers(Dim index) const;
  Dim input_integer(Dim index) const;
  Shape input_extents(Dim index) const;        ///< Of a vector that has no negative entry.
  Dims input_axes(Dim index, Dim rank) const;  ///< Made non-negative, ascending, and each once.

  // What the file says of the operands. Shapes come from the Values.
  const FileTensor& input_tensor(Dim index = 0) const;
  const FileTensor& output_tensor(Dim index = 0) const;
  const FileTensor& intermediate(Dim index) const;
  Dim intermediate_count() const { return std::ssize(statement_.op->intermediates); }
  Dim output_count() const { return std::ssize(statement_.op->outputs); }
  ElementType output_type(Dim index = 0) const { return output_tensor(index).type; }

  /// These are invalid unless the tensor has one scale.
  Quantized quantized(Dim index = 0) const;
  Encoding output_encoding(Dim index = 0) const;

  /// Weights with one scale, or one for each index of `axis`: then `scale` is a vector. Invalid if they are quantized
  /// along another axis, or if their channels' zero points differ.
  Quantized channel_quantized(Dim index, Dim axis) const;

  /// Invalid unless the input has the first output's scale and zero point, or both have none.
  void check_quantized_like_output(Dim index = 0) const;

  // Options, by their names in options.fbs. An enumerator is its number.
  Dim integer(std::string_view name) const;
  Dim integer_from(std::string_view name, Dim least) const;  ///< Invalid below `least`.
  bool flag(std::string_view name) const { return integer(name) != 0; }
  float real(std::string_view name) const;
  const Dims& integers(std::string_view name) const { return statement_.option(name).numbers; }
  const std::vector<float>& reals(std::string_view name) const { return statement_.option(name).reals; }

  /// fused_activation_function. TANH and SIGN_BIT, which only recurrent operators apply, are unsupported.
  FusedActivation activation() const;

  /// A number or bool in a custom operator's FlexBuffer map, if the map has that key.
  std::optional<double> custom_option(const std::string& key) const;

  /// Invalid unless `value` has the output's type.
  void set_output(Value value, Dim index = 0) const;

  /// Gives a new value, with as many elements, to an input that Row::state lists. Invalid unless it is a variable.
  /// If this is not called the variable stays as it is.
  void set_state(Dim input_index, Value value) const;

 private:
  Lowering& lowering_;
  const Statement& statement_;
};

}  // namespace qref::tflite
