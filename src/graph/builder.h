// Building a Graph, one node at a time.
#pragma once

#include <deque>
#include <utility>
#include <vector>

#include "graph/graph.h"
#include "qref/options.h"

namespace qref {

class Builder;
class WorkBudget;

/// A value of the graph being built, or an absent operand. Its type and shape are known; its elements may not be.
class Value {
 public:
  Value() = default;
  Value(Builder* builder, ValueId id) : builder_(builder), id_(id) {}

  explicit operator bool() const { return id_ != kAbsent; }
  ValueId id() const { return id_; }

  /// These are invalid on an absent value, as dim() is on an axis that it lacks.
  Builder& builder() const;
  const Spec& spec() const;
  ElementType type() const { return spec().type; }
  const Shape& shape() const { return spec().shape; }
  Dim rank() const { return spec().rank(); }
  Dim dim(Dim axis) const;  ///< A negative axis counts from the end.
  Dim size() const { return element_count(shape()); }

 private:
  Builder* builder_ = nullptr;
  ValueId id_ = kAbsent;
};

using Values = std::vector<Value>;

/// Thrown when a lowering asks for elements that only running the graph so far will give. It is lowered again then.
struct NotKnownYet {};

class Builder {
 public:
  /// `budget`, if given, pays for what is computed while building.
  explicit Builder(const Limits& limits, WorkBudget* budget = nullptr) : limits_(limits), budget_(budget) {}

  /// An input of the graph. `current` is its value in the run that is under way, and absent if none is.
  Value input(Spec spec, Tensor current = {});

  /// An absent tensor gives an absent value.
  Value constant(Tensor tensor);

  /// Applies the operator's shape rule and adds a node.
  Values add(ops::Operator op, const Values& inputs);

  /// The elements of `value`. If they come from the graph's inputs, the graph then holds only while those inputs keep
  /// their values. Throws NotKnownYet if no run is under way, or if an earlier operation has yet to compute them.
  Tensor known(Value value);

  /// For work that a lowering is about to do itself. Unsupported if it is past the limit.
  void spend(Dim work);

  /// Whether `value` is the same in every run, so that known() costs nothing later.
  bool is_constant(Value value) const { return !values_[value.id()].varies; }

  /// The node that gives `value`, if it was added since begin(). Valid until the next is added.
  const Node* recent_producer(Value value) const;

  const Spec& spec(ValueId id) const { return values_[id].spec; }
  const Limits& limits() const { return limits_; }

  /// The nodes that follow belong to `source`.
  void begin(const Operation* source);

  /// Takes back all that was added since begin().
  void abandon();

  /// For each of the graph's inputs, a copy of its elements if known() has read them, and otherwise nothing.
  std::vector<Tensor> inputs_read() const;

  Graph finish(std::vector<ValueId> outputs) &&;

 private:
  struct Entry {
    Spec spec;
    Tensor elements;             ///< If known.
    std::int32_t producer = -1;  ///< Index of its node.
    bool varies = false;         ///< Depends on an input.
    bool read = false;           ///< An input that known() has read.
  };
  struct Mark {
    std::size_t values = 0;
    std::size_t nodes = 0;
    std::size_t inputs = 0;
  };

  Value push(Entry entry);
  void evaluate(const Node& node);

  Limits limits_;
  WorkBudget* budget_;
  Dim known_bytes_ = 0;       // Of all that evaluate() has made.
  std::deque<Entry> values_;  // A deque, so that references to shapes outlive later additions.
  std::vector<Node> nodes_;
  std::vector<ValueId> inputs_;
  const Operation* source_ = nullptr;
  Mark mark_;
};

/// Adds a node to the graph that its first operand is in, and gives all its results.
template <class Op>
Values emit_all(Op op, const Values& inputs) {
  return inputs.at(0).builder().add(ops::Operator(std::move(op)), inputs);
}

/// The same for an operator with one result.
template <class Op>
Value emit(Op op, const Values& inputs) {
  return emit_all(std::move(op), inputs).at(0);
}

}  // namespace qref
