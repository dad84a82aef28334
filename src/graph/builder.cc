#include "graph/builder.h"

#include <algorithm>
#include <set>

#include "graph/work.h"
#include "tensor/elements.h"
#include "tensor/error.h"

namespace qref {
namespace {

Dim held_with(Dim held, const Spec& spec, const Limits& limits) {
  held = checked_add(held, checked_multiply(element_count(spec.shape), static_cast<Dim>(element_size(spec.type))));
  if (held > limits.memory_bytes) {
    past_limit(Limit::memory_bytes, "constants and computed parameters take {} bytes, past the memory limit of {}",
               held, limits.memory_bytes);
  }
  return held;
}

}  // namespace

Builder& Value::builder() const {
  require(id_ != kAbsent, "a required operand is omitted");
  return *builder_;
}

const Spec& Value::spec() const { return builder().spec(id_); }

Dim Value::dim(Dim axis) const {
  require(-rank() <= axis && axis < rank(), "an operand has shape {}, expected one with an axis {}", shape(), axis);
  return shape()[axis < 0 ? axis + rank() : axis];
}

Value Builder::push(Entry entry) {
  check_limits(entry.spec, limits_);
  // Some lowerings add nodes for each row of a batch. A value and its node take about 512 bytes.
  if (std::ssize(values_) >= std::clamp<Dim>(limits_.memory_bytes / 512, 1 << 12, INT32_MAX)) {
    past_limit(Limit::memory_bytes, "the lowered graph has so many values that it is past the memory limit of {} bytes",
               limits_.memory_bytes);
  }
  values_.push_back(std::move(entry));
  return {this, static_cast<ValueId>(values_.size() - 1)};
}

Value Builder::input(Spec spec, Tensor current) {
  const Value value = push({.spec = std::move(spec), .elements = std::move(current), .varies = true});
  inputs_.push_back(value.id());
  return value;
}

Value Builder::constant(Tensor tensor) {
  if (!tensor) return {};
  const Value value = push({.spec = spec_of(tensor)});
  known_bytes_ = held_with(known_bytes_, value.spec(), limits_);
  values_.back().elements = std::move(tensor);
  return value;
}

Values Builder::add(ops::Operator op, const Values& inputs) {
  Node node{.op = std::move(op), .source = source_};
  ops::Specs specs;
  specs.reserve(inputs.size());
  node.inputs.reserve(inputs.size());
  bool varies = false;
  for (const Value input : inputs) {
    node.inputs.push_back(input.id());
    specs.push_back(input ? input.spec() : Spec{});
    varies |= input && values_[input.id()].varies;
  }
  ops::Specs results = node.op.infer(specs);
  node.work = work_of(node.op, specs, results);
  Values outputs;
  for (Spec& spec : results) {
    outputs.push_back(
        push({.spec = std::move(spec), .producer = static_cast<std::int32_t>(nodes_.size()), .varies = varies}));
    node.outputs.push_back(outputs.back().id());
  }
  nodes_.push_back(std::move(node));
  return outputs;
}

Tensor Builder::known(Value value) {
  value.builder();  // Refuses an absent one.
  // Find the nodes that it needs, and the inputs that those read.
  std::set<std::int32_t> needed;
  std::vector<ValueId> read;
  for (std::vector<ValueId> pending{value.id()}; !pending.empty();) {
    const ValueId id = pending.back();
    pending.pop_back();
    if (id == kAbsent) continue;
    const Entry& entry = values_[id];
    if (entry.producer < 0) {
      if (!entry.elements) throw NotKnownYet{};
      if (entry.varies) read.push_back(id);
    } else if (entry.varies && std::cmp_less(entry.producer, mark_.nodes)) {
      throw NotKnownYet{};
    } else if (!entry.elements && needed.insert(entry.producer).second) {
      pending.insert(pending.end(), nodes_[entry.producer].inputs.begin(), nodes_[entry.producer].inputs.end());
    }
  }
  for (const ValueId id : read) {
    // Copied, because they may become a constant of the graph, which outlives the caller's buffer.
    if (values_[id].read) continue;
    spend(values_[id].elements.size());
    values_[id].elements = cloned(values_[id].elements);
    values_[id].read = true;
  }
  for (const std::int32_t index : needed) spend(nodes_[index].work);
  for (const std::int32_t index : needed) evaluate(nodes_[index]);
  return values_[value.id()].elements;
}

void Builder::spend(Dim work) {
  if (budget_ != nullptr) budget_->spend(work);
}

void Builder::evaluate(const Node& node) {
  Dim bytes = known_bytes_;
  for (const ValueId id : node.outputs) bytes = held_with(bytes, spec(id), limits_);
  std::vector<Tensor> operands;
  operands.reserve(node.inputs.size());
  for (const ValueId id : node.inputs) operands.push_back(id == kAbsent ? Tensor() : values_[id].elements);
  std::vector<Tensor> results;
  try {
    results = node.op.evaluate(operands);
  } catch (const Error&) {
    if (node.source == source_) throw;
    throw NotKnownYet{};  // The fault is an earlier operation's, which will report it when it runs.
  }
  for (std::size_t k = 0; k < results.size(); ++k) values_[node.outputs[k]].elements = std::move(results[k]);
  known_bytes_ = bytes;
}

const Node* Builder::recent_producer(Value value) const {
  const std::int32_t producer = values_[value.id()].producer;
  return std::cmp_greater_equal(producer, mark_.nodes) ? &nodes_[producer] : nullptr;
}

void Builder::begin(const Operation* source) {
  source_ = source;
  mark_ = {values_.size(), nodes_.size(), inputs_.size()};
}

void Builder::abandon() {
  for (; values_.size() > mark_.values; values_.pop_back()) {
    const Entry& entry = values_.back();
    if (entry.producer >= 0 || !entry.varies) known_bytes_ -= static_cast<Dim>(entry.elements.byte_size());
  }
  nodes_.erase(nodes_.begin() + static_cast<Dim>(mark_.nodes), nodes_.end());
  inputs_.resize(mark_.inputs);
}

std::vector<Tensor> Builder::inputs_read() const {
  std::vector<Tensor> read;
  read.reserve(inputs_.size());
  for (const ValueId id : inputs_) read.push_back(values_[id].read ? values_[id].elements : Tensor());
  return read;
}

Graph Builder::finish(std::vector<ValueId> outputs) && {
  Graph graph{.nodes = std::move(nodes_), .inputs = std::move(inputs_), .outputs = std::move(outputs)};
  graph.values.reserve(values_.size());
  for (Entry& entry : values_) {
    const bool given = !entry.varies && entry.producer < 0;
    graph.values.push_back({std::move(entry.spec), given ? std::move(entry.elements) : Tensor()});
  }
  return graph;
}

}  // namespace qref
