#include "runtime/transposes.h"

#include <algorithm>
#include <optional>
#include <unordered_map>

#include "ops/movement.h"
#include "tensor/elements.h"
#include "tensor/error.h"

namespace qref {
namespace {

Dims permuted(const Dims& values, const Dims& permutation) {
  Dims result;
  for (const Dim axis : permutation) result.push_back(values[axis]);
  return result;
}

Dims inverse(const Dims& permutation) {
  Dims result(permutation.size());
  for (Dim axis = 0; axis < std::ssize(permutation); ++axis) result[permutation[axis]] = axis;
  return result;
}

/// Whether the axes that have more than one element keep their order.
bool moves_nothing(const Shape& shape, Dims permutation) {
  std::erase_if(permutation, [&](Dim axis) { return shape[axis] == 1; });
  return std::ranges::is_sorted(permutation);
}

Shape with_rank(Shape shape, std::size_t rank) {
  shape.insert(shape.begin(), rank - shape.size(), 1);
  return shape;
}

/// Copies the nodes in order, but holds each Transpose back until some node cannot do without it.
class Sinker {
 public:
  explicit Sinker(Graph& graph) : graph_(graph) {}

  void rewrite() {
    for (Node& node : std::exchange(graph_.nodes, {})) {
      for (ValueId& id : node.inputs) {
        if (const Deferred* held = deferred(id); held && std::ranges::is_sorted(held->permutation)) id = held->from;
      }
      if (const auto* transpose = node.op.as<ops::Transpose>()) {
        const Deferred* earlier = deferred(node.inputs[0]);
        deferred_[node.outputs[0]] =
            earlier ? Deferred{earlier->from, permuted(earlier->permutation, transpose->permutation), node.source}
                    : Deferred{node.inputs[0], transpose->permutation, node.source};
      } else if (const std::optional<Dims> permutation = permutation_to_pass(node)) {
        run_early(std::move(node), *permutation);
      } else {
        for (const ValueId id : node.inputs) produce(id, node.source);
        graph_.nodes.push_back(std::move(node));
      }
    }
    for (const ValueId id : graph_.outputs) produce(id, nullptr);
  }

 private:
  /// A value that is Transpose{permutation}(from).
  struct Deferred {
    ValueId from;
    Dims permutation;
    const Operation* source;
    bool produced = false;
  };

  const Deferred* deferred(ValueId id) const {
    const auto found = deferred_.find(id);
    return found == deferred_.end() ? nullptr : &found->second;
  }

  const Spec& spec(ValueId id) const { return graph_.values[id].spec; }

  ValueId add_value(Spec spec, Tensor constant = {}) {
    graph_.values.push_back({std::move(spec), std::move(constant)});
    return static_cast<ValueId>(graph_.values.size() - 1);
  }

  /// Adds the node that gives `id`, if it has been held back, as work of the operation that reads it.
  void produce(ValueId id, const Operation* reader) {
    const auto found = deferred_.find(id);
    if (found == deferred_.end() || std::exchange(found->second.produced, true)) return;
    const Deferred& held = found->second;
    const ops::Operator op = moves_nothing(spec(held.from).shape, held.permutation)
                                 ? ops::Operator(ops::Reshape{spec(id).shape})
                                 : ops::Operator(ops::Transpose{held.permutation});
    graph_.nodes.push_back({op, {held.from}, {id}, reader != nullptr ? reader : held.source});
  }

  /// The permutation of a held Transpose that can move past this node without a new Transpose on another operand.
  std::optional<Dims> permutation_to_pass(const Node& node) const {
    if (!node.op.traits().elementwise || node.outputs.size() != 1) return {};
    const auto lead = std::ranges::find_if(
        node.inputs, [&](ValueId id) { return deferred(id) && spec(id).shape == spec(node.outputs[0]).shape; });
    if (lead == node.inputs.end()) return {};
    const Dims& permutation = deferred(*lead)->permutation;
    const auto follows = [&](ValueId id) {
      return id == kAbsent || graph_.values[id].constant ||
             (deferred(id) && deferred(id)->permutation == permutation) ||
             moves_nothing(with_rank(spec(id).shape, permutation.size()), inverse(permutation));
    };
    return std::ranges::all_of(node.inputs, follows) ? std::optional(permutation) : std::nullopt;
  }

  /// The value whose Transpose{permutation} is `id`.
  ValueId before(ValueId id, const Dims& permutation, const Operation* source) {
    if (const Deferred* held = deferred(id); held && held->permutation == permutation) return held->from;
    produce(id, source);
    if (id == kAbsent || element_count(spec(id).shape) == 1) return id;
    const Shape after = with_rank(spec(id).shape, permutation.size());
    const Spec wanted{spec(id).type, permuted(after, inverse(permutation))};
    if (const Tensor& constant = graph_.values[id].constant) {
      const Tensor operand[] = {reshaped(constant, after)};
      return add_value(wanted, ops::Operator(ops::Transpose{inverse(permutation)}).evaluate(operand)[0]);
    }
    const ValueId result = add_value(wanted);
    graph_.nodes.push_back({ops::Operator(ops::Reshape{wanted.shape}), {id}, {result}, source});
    return result;
  }

  void run_early(Node node, const Dims& permutation) {
    for (ValueId& id : node.inputs) id = before(id, permutation, node.source);
    const Spec after = spec(node.outputs[0]);
    const ValueId result = add_value({after.type, permuted(after.shape, inverse(permutation))});
    deferred_[std::exchange(node.outputs[0], result)] = {result, permutation, node.source};
    if (node.op.traits().may_fail && !is_float(after.type))
      node.op = ops::Operator(BeforeTranspose{node.op, permutation});
    graph_.nodes.push_back(std::move(node));
  }

  Graph& graph_;
  std::unordered_map<ValueId, Deferred> deferred_;
};

}  // namespace

void sink_transposes(Graph& graph) { Sinker(graph).rewrite(); }

void BeforeTranspose::run(ops::Inputs in, ops::Outputs out) const {
  try {
    op.run(in, out);
  } catch (const Error&) {
    std::vector<Tensor> operands(in.begin(), in.end());
    for (Tensor& operand : operands) {
      if (operand.size() > 1) operand = ops::Operator(ops::Transpose{permutation}).evaluate({&operand, 1})[0];
    }
    op.evaluate(operands);  // Throws the verdict for the first bad element in the model's own layout.
    throw;
  }
}

const ops::Operator& operator_of(const Node& node) {
  const auto* moved = node.op.as<BeforeTranspose>();
  return moved != nullptr ? moved->op : node.op;
}

}  // namespace qref
