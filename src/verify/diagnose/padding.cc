#include "verify/diagnose/padding.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "ops/cast.h"
#include "ops/movement.h"
#include "ops/pool.h"
#include "ops/products.h"
#include "ops/quantize.h"
#include "quant/elementary.h"
#include "tensor/elements.h"
#include "tensor/error.h"
#include "verify/diagnose/region.h"
#include "verify/pieces/layer_graph.h"

namespace qref::diagnose {
namespace {

constexpr const char* kCause = "the padding is wrong";

// How rarely random errors may keep to a border, and the share of it that must be wrong.
constexpr double kMostChance = 1e-6;
constexpr double kLeastDensity = 0.1;

// Calls work(attributes) with a copy of the operator, if it slides a window.
template <class Work>
void if_windowed(const ops::Operator& op, Work work) {
  if (const auto* conv = op.as<ops::Conv>()) work(*conv);
  if (const auto* pool = op.as<ops::Pool>()) work(*pool);
  if (const auto* sum = op.as<ops::StepwiseSum>()) work(*sum);
}

// What the node adds around its first operand, if anything.
std::optional<ops::Pad> margins_of(const Node& node) {
  ops::Pad pad;
  if (const auto* own = node.op.as<ops::Pad>(); own != nullptr && own->mode == ops::Pad::constant) pad = *own;
  if_windowed(node.op, [&](const auto& op) {
    pad.before = pad.after = Dims(op.window.size() + 2);
    for (std::size_t k = 0; k < op.window.size(); ++k) {
      pad.before[k + 1] = op.window[k].pad_before;
      pad.after[k + 1] = op.window[k].pad_after;
    }
  });
  const auto adds = [](const Dims& counts) { return std::ranges::any_of(counts, [](Dim count) { return count > 0; }); };
  return adds(pad.before) || adds(pad.after) ? std::optional(pad) : std::nullopt;
}

class StoredZero {
 public:
  explicit StoredZero(const Graph& graph) : graph_(graph), writers_(writers_in(graph)) {}

  // What a stored 0 has become by the time that it is this value: -zero_point * scale, once it is dequantized.
  // Absent for a float that never was an integer, and if it differs between channels.
  Tensor as(ValueId id) const {
    const ElementType type = graph_.values[id].spec.type;
    const Node* node = writers_[id];
    if (node != nullptr && (node->op.as<ops::Transpose>() != nullptr || node->op.as<ops::Reshape>() != nullptr))
      return as(node->inputs[0]);
    if (node == nullptr || !decodes(*node)) return is_float(type) ? Tensor() : tensor_of_integers(type, {}, {0});
    std::vector<Tensor> operands{as(node->inputs[0])};
    for (std::size_t k = 1; k < node->inputs.size(); ++k) operands.push_back(scalar(node->inputs[k]));
    for (std::size_t k = 0; k < operands.size(); ++k) {
      if (node->inputs[k] != kAbsent && !operands[k]) return {};
    }
    return node->op.evaluate(operands)[0];
  }

 private:
  bool decodes(const Node& node) const {
    const auto* binary = node.op.as<ops::Binary>();
    const bool widens = node.op.as<ops::Cast>() != nullptr && bit_width(graph_.values[node.outputs[0]].spec.type) >=
                                                                  bit_width(graph_.values[node.inputs[0]].spec.type);
    return widens || node.op.as<ops::Dequantize>() != nullptr ||
           (binary != nullptr && binary->function == ops::Binary::subtract);
  }

  Tensor scalar(ValueId id) const {
    if (id == kAbsent || element_count(graph_.values[id].spec.shape) != 1) return {};
    const Node* node = writers_[id];
    if (node == nullptr) return reshaped(graph_.values[id].constant, {});
    const bool only_moves = node->op.as<ops::Reshape>() != nullptr || node->op.as<ops::Broadcast>() != nullptr;
    const Tensor before = only_moves || node->op.as<ops::Cast>() != nullptr ? scalar(node->inputs[0]) : Tensor();
    return only_moves || !before ? before : node->op.evaluate(std::vector{before})[0];
  }

  const Graph& graph_;
  std::vector<const Node*> writers_;
};

struct PaddedNode {
  std::size_t position;
  ops::Pad margins;
  Tensor stored_zero;
};

// `nodes` are in order. A window's padding becomes a node of its own.
Graph padded_with_stored_zero(Graph graph, const std::vector<PaddedNode>& nodes) {
  const auto add_value = [&](Graph::Slot slot) {
    graph.values.push_back(std::move(slot));
    return static_cast<ValueId>(graph.values.size() - 1);
  };
  for (auto padded = nodes.rbegin(); padded != nodes.rend(); ++padded) {
    if (!padded->stored_zero) continue;
    Node& node = graph.nodes[padded->position];
    const ValueId fill = add_value({spec_of(padded->stored_zero), padded->stored_zero});
    if (node.op.as<ops::Pad>() != nullptr) {
      node.inputs[1] = fill;
      continue;
    }
    if_windowed(node.op, [&](auto op) {
      for (ops::WindowAxis& axis : op.window) axis.pad_before = axis.pad_after = 0;
      node.op = ops::Operator(std::move(op));
    });
    const ops::Specs operands{graph.values[node.inputs[0]].spec, graph.values[fill].spec};
    const ValueId image = std::exchange(node.inputs[0], add_value({padded->margins.infer(operands)[0]}));
    Node pad{ops::Operator(padded->margins), {image, fill}, {node.inputs[0]}, node.source};
    graph.nodes.insert(graph.nodes.begin() + static_cast<Dim>(padded->position), std::move(pad));
  }
  return graph;
}

// The bands of the wrong tensor whose elements see the node's padding, as far as its axes reach that tensor.
std::vector<IndexRange> border_of(const Trial& trial, const PaddedNode& padded) {
  const Node& node = trial.graph.nodes[padded.position];
  const Shape& image = trial.graph.values[node.inputs[0]].spec.shape;
  ops::Window window(image.size());
  if_windowed(node.op, [&](const auto& op) { std::ranges::copy(op.window, window.begin() + 1); });
  std::vector<IndexRange> bands;
  for (Dim axis = 0; axis < std::ssize(image); ++axis) {
    const auto shown_axis = trial.links.axis_on(trial.output, trial.links.line_of(node.outputs[0], axis));
    const Dim before = padded.margins.before[axis];
    if (!shown_axis || (before <= 0 && padded.margins.after[axis] <= 0)) continue;
    const Dim extent = trial.symptom.shape()[*shown_axis];
    const auto start_of = [&](Dim index) { return index * window[axis].stride - before; };
    Dim first = 0;
    Dim last = extent - 1;
    while (first < extent && start_of(first) < 0) ++first;
    while (last >= first && start_of(last) + window[axis].span() > image[axis]) --last;
    if (first > 0) bands.push_back({*shown_axis, 0, first - 1});
    if (last < extent - 1) bands.push_back({*shown_axis, last + 1, extent - 1});
  }
  return bands;
}

// Every band must have its part of the errors, or they are rather a range of rows or columns.
std::optional<Lead> confined_to_border(const Symptom& symptom, const std::vector<IndexRange>& bands) {
  const Shape& shape = symptom.shape();
  const Dims& errors = symptom.telling();
  Region interior(shape);
  std::map<Dim, std::vector<bool>> inner;
  for (const auto& [axis, first, last] : bands) {
    std::vector<bool>& flags = inner.try_emplace(axis, shape[axis], true).first->second;
    std::fill(flags.begin() + first, flags.begin() + last + 1, false);
    interior = interior.limited(axis, flags);
  }
  const Dim border = symptom.device.size() - interior.size();
  const double density = static_cast<double>(errors.size()) / static_cast<double>(border);
  if (bands.empty() || std::ranges::any_of(errors, [&](Dim position) { return interior.holds(position); }) ||
      density < kLeastDensity ||
      log_chance(symptom.device.size(), border, std::ssize(errors), std::ssize(errors)) > elementary::log(kMostChance))
    return std::nullopt;
  for (const auto& [axis, first, last] : bands) {
    std::vector<bool> flags(shape[axis]);
    std::fill(flags.begin() + first, flags.begin() + last + 1, true);
    const Region band = Region(shape).limited(axis, flags);
    if (static_cast<double>(band.count_among(errors)) < density / 2 * static_cast<double>(band.size()))
      return std::nullopt;
  }
  const Match match{1, false, errors.size() < symptom.wrong.size()};
  const std::string words = text(
      "only the border is wrong{}, where the window reaches the padding; a stored 0 there "
      "does not reproduce it, so look at what else the padding holds",
      match.ignores_rounding ? " by more than one step" : "");
  return Lead{{"padding", words, false, 1, bands}, kCause, match, nullptr, true};
}

}  // namespace

std::optional<Lead> find_padding_fault(Trial& trial) {
  const StoredZero stored_zero(trial.graph);
  std::vector<PaddedNode> all;
  for (std::size_t position = 0; position < trial.graph.nodes.size(); ++position) {
    const Node& node = trial.graph.nodes[position];
    if (const auto margins = margins_of(node)) all.push_back({position, *margins, stored_zero.as(node.inputs[0])});
  }
  if (all.empty()) return std::nullopt;

  std::vector<std::vector<PaddedNode>> guesses;
  if (all.size() > 1) guesses.push_back(all);
  for (auto one = all.rbegin(); one != all.rend(); ++one) guesses.push_back({*one});
  std::optional<Lead> best;
  for (const std::vector<PaddedNode>& guess : guesses) {
    if (std::ranges::none_of(guess, [](const PaddedNode& node) { return static_cast<bool>(node.stored_zero); }))
      continue;
    const std::optional<Match> match = trial.match(trial.run(padded_with_stored_zero(trial.graph, guess)));
    if (!match || (best && best->at != nullptr && match->merit() <= best->match.merit())) continue;
    if (best && match->merit() < best->match.merit()) continue;
    const std::vector<IndexRange> bands = border_of(trial, guess.back());
    best = make_lead("padding", kCause,
                     text("{}the padding holds a stored 0 in place of the zero point",
                          bands.empty() || guess.size() > 1 ? "" : "the border is wrong, as "),
                     *match);
    best->diagnosis.region = bands;
    if (guess.size() == 1) best->at = trial.graph.nodes[guess[0].position].source;
  }
  return best ? best : confined_to_border(trial.symptom, border_of(trial, all.back()));
}

}  // namespace qref::diagnose
