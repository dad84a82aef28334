// One operation as the model declares it, matched to a row of the table.
#pragma once

#include <concepts>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "graph/program.h"
#include "loaders/nnapi/table.h"
#include "tensor/shape.h"

namespace qref::nnapi {

/// Names an operand: by its name in the row, or an input by its position. A repeated name means the first.
struct Key {
  Key(const char* word) : name(word) {}
  Key(std::string_view word) : name(word) {}
  Key(const std::string& word) : name(word) {}
  template <std::integral Position>
  Key(Position input) : position(static_cast<Dim>(input)) {}

  static Key output(Dim index) {
    Key key(index);
    key.is_output = true;
    return key;
  }

  std::string_view name;
  Dim position = -1;
  bool is_output = false;
};

/// A subgraph that has been translated.
struct Callee {
  std::shared_ptr<const Subgraph> subgraph;
  std::shared_ptr<const Program> program;
};

class Declaration {
 public:
  /// Invalid unless the operands fit one of the operation's rows. `subgraph` needs neither operations nor data.
  /// `callees` has the subgraphs of the operation's SUBGRAPH operands, in order.
  Declaration(std::shared_ptr<const Subgraph> subgraph, Operation operation, std::vector<Callee> callees);

  const Row& row() const { return *row_; }
  OperationType operation_type() const { return operation_.type; }
  Dim input_count() const { return std::ssize(operation_.inputs); }
  Dim output_count() const { return std::ssize(operation_.outputs); }

  /// Whether the operation lists this operand at all, be it omitted or not.
  bool lists(Key key) const { return locate(key).position >= 0; }

  /// These are invalid on an operand that is not listed.
  const Operand& operand(Key key) const;
  float scale(Key key) const { return operand(key).scale; }
  std::int32_t zero_point(Key key) const { return operand(key).zero_point; }
  ElementType element_type(Key key) const;
  bool is_quantized(Key key) const;  ///< With one scale for the whole tensor.
  const Callee& callee(Key key) const;

  /// For messages: "bias (input 2: operand 7, line 52)".
  std::string describe(Key key) const;

  /// Invalid unless the operand has this scale and zero point, or those of `model`.
  void require_quantization(Key key, float scale, std::int32_t zero_point) const;
  void require_same_quantization(Key key, Key model) const;

  /// One word of a row, as it applies to one operand.
  struct Parameter {
    std::string_view name;
    std::string_view type;
    bool omissible = false;
  };

 protected:
  /// The same operand by position, which is -1 if it is not listed.
  Key locate(Key key) const;
  const Parameter& parameter(Key key) const;

 private:
  bool fit_counts(const Row& row);
  std::vector<Key> keys() const;
  Dim first_misfit(std::string& reason) const;
  void choose_row();

  std::shared_ptr<const Subgraph> subgraph_;
  Operation operation_;
  std::vector<Callee> callees_;
  const Row* row_ = nullptr;
  std::vector<Parameter> inputs_;
  std::vector<Parameter> outputs_;
};

}  // namespace qref::nnapi
