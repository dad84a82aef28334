#include "verify/diff/diagnoser.h"

#include <algorithm>

#include "verify/diagnose/miswired_result.h"
#include "verify/diagnose/padding.h"
#include "verify/diagnose/shifted_channels.h"

namespace qref {

using diagnose::Lead;
using diagnose::Region;
using diagnose::Symptom;

std::optional<Lead> Diagnoser::find_skipped(const Symptom& symptom, const Region* region, const Miss& miss) const {
  for (const Operation* suspect : evidence_.suspects_for(*miss.operation)) {
    for (const TensorId id : suspect->inputs) {
      if (id == kOmitted) continue;
      const std::string& name = evidence_.replay.name_of(id);
      const bool is_input = evidence_.replay.writer_of(id) == nullptr;
      if (!is_input && !evidence_.given[id]) continue;
      const Tensor operand = is_input ? evidence_.values[id] : evidence_.device.at(name);
      if (auto lead = diagnose::find_skipped(symptom, region, {name, operand})) return lead;
    }
  }
  return std::nullopt;
}

// The latest tensors come first, as the likeliest to be in the buffer still.
std::optional<Lead> Diagnoser::find_stale(const Symptom& symptom, const Region* region, const Miss& miss) {
  constexpr Dim kCostOfOpening = 1 << 16;
  const auto is_alike = [&](ElementType type) { return bit_width(type) == bit_width(symptom.device.type()); };
  const std::vector<std::string>& names = evidence_.device.names();
  for (auto name = names.rbegin(); name != names.rend(); ++name) {
    if (miss.shown.contains(*name) || !is_alike(evidence_.device.type_of(*name))) continue;
    if (elements_left_to_read_ <= 0) break;
    evidence_.keep_going();
    const Tensor earlier = evidence_.device.at(*name);
    elements_left_to_read_ -= earlier.size() + kCostOfOpening;
    if (auto lead = diagnose::find_stale(symptom, region, {*name, earlier})) return lead;
  }
  for (const NamedTensor& input : evidence_.inputs) {
    if (!input.value || !is_alike(input.value.type())) continue;
    if (auto lead = diagnose::find_stale(symptom, region, input)) return lead;
  }
  return std::nullopt;
}

std::vector<std::optional<Lead>> Diagnoser::try_faulty_layers(const Symptom& symptom, const Miss& miss) {
  constexpr std::size_t kLeastErrors = 5;
  if (symptom.wrong.size() < (symptom.is_slight() ? kLeastErrors : 2) || evidence_.is_scant(miss)) return {};
  const std::optional<LayerGraph> layer =
      evidence_.layer_of(evidence_.replay.leading_to(*miss.operation, evidence_.given), miss.tensor.name);
  if (!layer) return {};
  diagnose::Trial trial(symptom, layer->graph, evidence_.runner,
                        symptom.is_slight() ? work_left_for_slight_ : work_left_);
  std::vector<std::optional<Lead>> leads{find_padding_fault(trial)};
  if (!leads[0] || !leads[0]->match.is_whole)
    leads.push_back(
        find_shifted_channels(trial, [&](const Operation* each) { return &evidence_.layers.main_of(*each); }));
  const auto is_settled = [](const std::optional<Lead>& lead) { return lead && lead->match.is_whole; };
  cut_short_ += trial.was_cut_short && std::ranges::none_of(leads, is_settled) ? 1 : 0;
  return leads;
}

std::vector<Lead> Diagnoser::leads_for(const Miss& miss) {
  const TensorDiff& tensor = miss.tensor;
  if (tensor.is_float_noise || !tensor.own.problem.empty() || tensor.own.mismatches == 0) return {};
  const Symptom symptom(tensor, miss.limits.at(tensor.name), evidence_.layers.channel_axis(tensor.device.rank()));
  const std::optional<diagnose::Confinement> confined = find_confinement(symptom);
  const bool is_filled = confined && confined->is_filled;
  const Region* region = confined && !is_filled ? &confined->region : nullptr;

  // Of those that match equally well, the earlier in this list says more.
  std::vector<std::optional<Lead>> found{find_stuck_bit(symptom, region), find_reordering(symptom, region)};
  if (!symptom.is_slight() && !is_filled) {
    found.push_back(find_skipped(symptom, region, miss));
    if (!found.back() || !found.back()->match.is_whole) found.push_back(find_stale(symptom, region, miss));
  }
  if (std::ranges::none_of(found, [](const auto& lead) { return lead && lead->diagnosis.reproduces; }))
    std::ranges::move(try_faulty_layers(symptom, miss), std::back_inserter(found));
  // Over several layers, any one wrong element spreads into a region.
  if (is_filled || (confined && evidence_.layers.single(evidence_.suspects_for(*miss.operation)) != nullptr))
    found.emplace_back(describe_confinement(symptom, *confined));

  std::vector<Lead> leads;
  for (const std::optional<Lead>& lead : found) {
    if (lead) leads.push_back(*lead);
  }
  // A test that has mended nearly all errors says more than a mere description of where they lie.
  const auto merit = [](const Lead& lead) {
    return lead.match.merit() - (lead.may_be_arithmetic && !lead.match.is_whole ? 1 : 0);
  };
  std::ranges::stable_sort(leads, std::greater(), merit);
  if (!leads.empty() && leads[0].match.is_whole)
    std::erase_if(leads, [](const Lead& lead) { return !lead.match.is_whole; });
  return leads;
}

}  // namespace qref
