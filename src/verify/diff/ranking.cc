#include "verify/diff/ranking.h"

#include <algorithm>

#include "tensor/elements.h"
#include "tensor/error.h"
#include "verify/diff/severity.h"

namespace qref {
namespace {

// Each cause takes a run to measure. Any model gets a few, and a small one gets more, up to this much work.
constexpr Dim kLeastRuns = 3;
constexpr Dim kMostRuns = 16;
constexpr Dim kWorkForRuns = Dim{1} << 36;

// Each holds the tensors that are alive at that point.
constexpr std::size_t kMostCheckpoints = 3;

// A guess at how much harm a fault does, before that is measured.
std::pair<int, double> weight_of(const Fault& fault) {
  double most = 0;
  for (const FaultyLayer& layer : fault.layers)
    most = std::max(most, layer.largest_error * static_cast<double>(layer.wrong) /
                              static_cast<double>(std::max<Dim>(layer.elements, 1)));
  return {fault.kind == "float-noise" ? 0 : fault.kind == "rounding" ? 1 : 2, most};
}

}  // namespace

void Ranking::add(const OperationDiff& row, std::vector<diagnose::Lead> leads) {
  const Miss& miss = *evidence_.miss;
  const TensorDiff& tensor = miss.tensor;
  const Operation* main = evidence_.layers.single(evidence_.suspects_for(*miss.operation));
  if (main == nullptr && !leads.empty() && leads[0].at != nullptr) main = &evidence_.layers.main_of(*leads[0].at);
  if (main == nullptr && row.is_isolated) main = miss.operation;
  Entry& entry = entries_.emplace_back();
  entry.layer = {(main != nullptr ? main : miss.operation)->info,
                 main != nullptr,
                 tensor.name,
                 std::ssize(tensor.wrong),
                 tensor.device.size(),
                 largest_own_error(tensor)};
  for (const diagnose::Lead& lead : leads) entry.layer.diagnoses.push_back(lead.diagnosis);
  const auto may_round = [&](const Operation* each) { return evidence_.layers.may_round(*each); };
  const bool is_rounding =
      has_stray_steps(tensor) && std::ranges::any_of(evidence_.suspects_for(*miss.operation), may_round);
  using Words = std::pair<std::string, std::string>;
  std::tie(entry.kind, entry.cause) =
      tensor.is_float_noise ? Words("float-noise", "float noise, which is no fault")
      : !leads.empty()      ? Words(leads[0].diagnosis.kind, leads[0].cause)
      : is_rounding         ? Words("rounding", "errors of one step, as from another rounding")
                            : Words("unknown", text("errors of no known kind in {}", entry.layer.operation.type));
  const auto is_alike = [&](const Entry& other) { return other.cause == entry.cause; };
  if (checkpoints_.size() < kMostCheckpoints && &*std::ranges::find_if(entries_, is_alike) == &entry) {
    const auto position = static_cast<std::size_t>(miss.operation - evidence_.program().operations.data());
    checkpoints_.push_back({position, evidence_.reference});
    for (const TensorId id : evidence_.reference.last_used_by(*miss.operation)) {
      if (evidence_.replay.writer_of(id) != miss.operation) checkpoints_.back().run.values[id] = {};
    }
  }
  entry.checkpoint = checkpoints_.size() - 1;
  for (const TensorDiff& each : row.tensors) {
    for (const TensorId id : miss.operation->outputs) {
      if (id != kOmitted && evidence_.replay.name_of(id) == each.name && !each.own.passed && !each.wrong.empty())
        entry.damages.emplace_back(id, each);
    }
  }

  if (tensor.is_float_noise) {
    if (!first_noise_ && !first_fault_) first_noise_ = {miss};
  } else if (!first_fault_) {
    first_fault_is_slight_ = leads.empty() && has_stray_steps(tensor);
    first_fault_ = {miss, std::move(leads), is_gross(tensor)};
    first_noise_.reset();
  } else if (first_fault_is_slight_ && !first_beyond_rounding_) {
    const bool is_wiring = !leads.empty() && leads[0].match.is_whole;
    if (is_wiring || is_gross(tensor) || is_too_dense_for_rounding(tensor))
      first_beyond_rounding_ = {miss, std::move(leads), is_gross(tensor)};
  }
}

const Ranking::Suspect* Ranking::headline() const {
  for (const std::optional<Suspect>* suspect : {&first_beyond_rounding_, &first_fault_, &first_noise_}) {
    if (*suspect) return &**suspect;
  }
  return nullptr;
}

// The headline's comes first.
std::vector<Ranking::Group> Ranking::groups(const Finding& finding) const {
  std::vector<Group> groups(1);
  std::map<std::string, std::size_t> by_cause;
  const auto words_for = [&](const Entry& entry) -> std::pair<std::string, std::string> {
    if (!finding.explained_by.empty()) return {"arithmetic", "--arithmetic " + finding.explained_by[0]};
    if (entry.layer.tensor == finding.tensor && !finding.partly_explained_by.empty())
      return {"arithmetic", "--arithmetic " + finding.partly_explained_by[0]};
    return {entry.kind, entry.cause};
  };
  const auto is_headline = [&](const Entry& entry) { return entry.layer.tensor == finding.tensor; };
  by_cause[words_for(*std::ranges::find_if(entries_, is_headline)).second] = 0;
  for (const Entry& entry : entries_) {
    const auto [kind, cause] = words_for(entry);
    const auto [found, is_new] = by_cause.try_emplace(cause, groups.size());
    Group& group = is_new ? groups.emplace_back() : groups[found->second];
    if (group.fault.layers.empty()) group.checkpoint = entry.checkpoint;
    group.fault.kind = kind;
    group.fault.text = cause;
    FaultyLayer& layer = group.fault.layers.emplace_back(entry.layer);
    if (kind == "arithmetic") layer.diagnoses.clear();
    if (is_headline(entry) && finding.layer) {
      layer.operation = *finding.layer;
      layer.is_isolated = true;
    }
    for (const Damage& damage : entry.damages) group.damages.push_back(&damage);
  }
  return groups;
}

void Ranking::measure(std::vector<Group>& groups, Progress& progress) {
  const std::vector<TensorId>& outputs = evidence_.program().outputs;
  if (std::ranges::any_of(outputs, [&](TensorId id) { return evidence_.undefined.contains(id); })) return;
  const double total = output_error(evidence_, evidence_.values);
  if (total == 0 || groups.size() == 1) {
    for (Group& group : groups) group.fault.output_share = total == 0 ? 0 : 1;
    return;
  }
  const Dim affordable = std::clamp(kWorkForRuns / (evidence_.reference_work + 1), kLeastRuns, kMostRuns);
  const Dim runs = std::min<Dim>(affordable, std::ssize(groups));
  std::size_t steps = 0;
  for (const Group& group : std::span(groups).first(runs))
    steps += evidence_.program().operations.size() - checkpoints_[group.checkpoint].position;
  progress.expect(static_cast<Dim>(steps));
  for (Group& group : std::span(groups).first(runs)) {
    if (group.damages.empty()) continue;
    if (const auto alone =
            output_error_from(evidence_, checkpoints_[group.checkpoint], group.damages, [&] { progress.advance(); }))
      group.fault.output_share = *alone / total;
  }
}

std::vector<Fault> Ranking::faults(const Finding& finding, Progress& progress) {
  std::vector<Group> all = groups(finding);
  std::ranges::stable_sort(all.begin() + 1, all.end(), std::greater(),
                           [](const Group& group) { return weight_of(group.fault); });
  measure(all, progress);
  std::ranges::stable_sort(all.begin() + 1, all.end(), std::greater(), [](const Group& group) {
    return std::pair(group.fault.kind != "float-noise", group.fault.output_share.value_or(-1));
  });
  std::vector<Fault> faults(all.size());
  std::ranges::transform(all, faults.begin(), &Group::fault);
  return faults;
}

}  // namespace qref
