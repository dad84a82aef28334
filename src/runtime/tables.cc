#include "runtime/tables.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <span>

#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/tuned/slot.h"
#include "runtime/transposes.h"
#include "tensor/elements.h"
#include "tensor/error.h"

namespace qref {
namespace {

/// Keeps planning linear in the number of nodes.
constexpr std::size_t kMostNodes = 48;

/// A table has at most this many entries for each element that a run looks up.
constexpr Dim kEntriesPerElement = 16;

/// How many bits index a table by this type, and 0 if it cannot.
int key_bits(ElementType type) { return bit_width(type) == 8 || bit_width(type) == 16 ? bit_width(type) : 0; }

/// The operands that a node reads element by element, if it is such a node. It reads any other as a constant table.
std::span<const ValueId> mapped_operands(const Graph& graph, const Node& node) {
  const std::span<const ValueId> all = node.inputs;
  if (node.op.traits().elementwise || node.op.as<ops::CheckRange>()) return all;
  if (node.op.as<ops::Table>() && graph.values[all[1]].constant) return all.first(1);
  if (node.op.as<ops::Gather>() && graph.values[all[0]].constant.rank() == 1) return all.last(1);
  return {};
}

template <class T>
void sort_and_unique(std::vector<T>& values) {
  std::ranges::sort(values);
  values.erase(std::unique(values.begin(), values.end()), values.end());
}

Tensor all_patterns(ElementType type, Shape shape) {
  Tensor patterns = allocate(type, std::move(shape));
  if (key_bits(type) == 8) {
    std::iota(writable<std::uint8_t>(patterns), writable<std::uint8_t>(patterns) + patterns.size(), 0);
  } else {
    std::iota(writable<std::uint16_t>(patterns), writable<std::uint16_t>(patterns) + patterns.size(), 0);
  }
  return patterns;
}

}  // namespace

ConeFinder::ConeFinder(const Graph& graph, const std::vector<int>& readers)
    : graph_(graph), readers_(readers), cone_of_value_(graph.values.size()) {}

std::optional<Cone> ConeFinder::cone_at(std::size_t position) {
  std::optional<Cone> cone = grow(position, true);
  if (!cone) cone = grow(position, false);
  const std::vector<ValueId>& outputs = graph_.nodes[position].outputs;
  if (cone && !outputs.empty()) cone_of_value_[outputs[0]] = *cone;
  return cone;
}

// The cone that ends at this node. An operand of 8 or 16 bits becomes a key. With `through_keys`, one that ends a cone
// of its own is merged into this cone instead, which saves a look-up.
std::optional<Cone> ConeFinder::grow(std::size_t position, bool through_keys) const {
  const Node& node = graph_.nodes[position];
  const std::span<const ValueId> operands = mapped_operands(graph_, node);
  if (operands.empty()) return {};
  const Spec& result = graph_.values[node.outputs.empty() ? operands[0] : node.outputs[0]].spec;

  Cone cone{.nodes = {position}};
  for (const ValueId id : operands) {
    if (id == kAbsent || graph_.values[id].constant.size() == 1) continue;
    const Cone& earlier = cone_of_value_[id];
    const int bits = key_bits(graph_.values[id].spec.type);
    // A byte stays a key if another node reads it, since it is stored anyway; or if its own cone has two keys already
    // and this result is no byte, since a later node may then need room for another key.
    const bool is_best_key =
        bits == 8 && (readers_[id] > 1 || (earlier.keys.size() == 2 && key_bits(result.type) != 8));
    if (!earlier.nodes.empty() && (bits == 0 || (through_keys && !is_best_key))) {
      cone.nodes.insert(cone.nodes.end(), earlier.nodes.begin(), earlier.nodes.end());
      cone.keys.insert(cone.keys.end(), earlier.keys.begin(), earlier.keys.end());
    } else if (bits != 0 && !graph_.values[id].constant) {
      cone.keys.push_back(id);
    } else {
      return {};
    }
  }
  sort_and_unique(cone.nodes);
  sort_and_unique(cone.keys);
  std::ranges::stable_sort(cone.keys, std::greater(),
                           [&](ValueId id) { return element_count(graph_.values[id].spec.shape); });
  for (const ValueId id : cone.keys) cone.bits += key_bits(graph_.values[id].spec.type);
  return is_worth_a_table(cone, result.shape) ? std::optional(std::move(cone)) : std::nullopt;
}

bool ConeFinder::is_worth_a_table(const Cone& cone, const Shape& result) const {
  const int bits = cone.bits;
  const Dim count = element_count(result);
  if (bits == 0 || bits > 16 || cone.nodes.size() > kMostNodes || count < (Dim{1} << bits) / kEntriesPerElement)
    return false;
  return tuned::repeats_along(graph_.values[cone.keys.back()].spec.shape, graph_.values[cone.keys.front()].spec.shape,
                              result);
}

std::optional<Tensor> fill_table(const Graph& graph, const Cone& cone) {
  // Each of two keys runs along an axis of its own, so that only the nodes that depend on both see every pair.
  std::map<ValueId, Tensor> known{{kAbsent, {}}};
  Dim entries = 1;
  for (auto id = cone.keys.rbegin(); id != cone.keys.rend(); ++id) {
    const ElementType type = graph.values[*id].spec.type;
    const Dim count = Dim{1} << key_bits(type);
    known[*id] = all_patterns(type, entries == 1 ? Shape{count} : Shape{count, 1});
    entries *= count;
  }
  std::vector<Tensor> results;
  try {
    for (const std::size_t position : cone.nodes) {
      const Node& node = graph.nodes[position];
      std::vector<Tensor> operands;
      for (const ValueId id : node.inputs) {
        const Tensor& operand = known.contains(id) ? known[id] : graph.values[id].constant;
        operands.push_back(operand.size() == 1 ? reshaped(operand, {}) : operand);
      }
      results = operator_of(node).evaluate(operands);
      if (!results.empty()) known.emplace(node.outputs[0], results[0]);  // A key keeps its own patterns.
    }
  } catch (const Error&) {
    return {};
  }
  if (results.empty()) return Tensor();
  return results[0].size() == entries ? std::optional(results[0]) : std::nullopt;
}

}  // namespace qref
