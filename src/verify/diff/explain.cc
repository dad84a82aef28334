// The search for arithmetic that reproduces a device. A candidate is tried first on the operations between the device's
// last tensors and its first wrong one, which is cheap, and only then on the whole model. Every single
// switch and pair that fits is listed. If none does, fit's search looks for a description of the whole chip.
#include "verify/diff/explain.h"

#include <algorithm>
#include <set>

#include "api/model_contents.h"
#include "arithmetic/settings.h"
#include "tensor/boundary.h"
#include "tensor/elements.h"
#include "tensor/error.h"
#include "tensor/words.h"
#include "verify/compare/differences.h"
#include "verify/compare/tolerance.h"
#include "verify/diff/switches.h"
#include "verify/fit/one_run.h"

namespace qref {
namespace {

// How many operations are tried one at a time, with single switches and with combinations.
constexpr std::size_t kMostForSingles = 200;
constexpr std::size_t kMostForCombinations = 12;

// Some choice of arithmetic will always fit a few values that lie at ties, so fewer are no evidence for it.
constexpr Dim kLeastEvidence = 5;

// A chip is learnt from the first layers of a larger network. What is learnt is still tried on all of them.
constexpr Dim kMostElementsToLearnFrom = 1 << 24;

// "a,b" at "3" is "a@3,b@3".
std::string aimed(const std::string& list, const std::string& target) {
  std::string out;
  for (const char c : list) out += c == ',' ? text("@{},", target) : std::string(1, c);
  return out + "@" + target;
}

bool includes(const std::string& list, const std::string& part) {
  const std::vector<std::string_view> all = split_words(list, ',');
  return std::ranges::all_of(split_words(part, ','),
                             [&](std::string_view one) { return std::ranges::count(all, one) > 0; });
}

// Whether a list is for the whole chip or for one operation, and not for several that each have a fault of their own.
bool is_one_cause(const std::string& list) {
  std::set<std::string_view> operations;
  for (const std::string_view entry : entries_in(list)) {
    if (entry != "qdq=integer") operations.insert(split_entry(entry).operation);
  }
  return operations.size() <= 1;
}

// A candidate may have no result on this data. A fault of qref's own must not be mistaken for that.
template <class T>
bool is_result(const Result<T>& computed) {
  if (computed.status().verdict == Verdict::internal) throw Error{computed.status()};
  return computed.ok();
}

// Those of a run's own tensors that are not floats.
std::vector<NamedTensor> quantized_tensors(const Model& model, const DiffOptions& options,
                                           const std::vector<NamedTensor>& inputs) {
  Evidence run(model, options, inputs, reader_of({}));
  std::vector<NamedTensor> tensors;
  for (const Operation& operation : run.program().operations) {
    run.pass_over(operation);
    unwrap(run.reference_status);
    for (const auto& [name, value] : run.results) {
      if (!allowance::is_real(value.type())) tensors.push_back({name, value});
    }
  }
  return tensors;
}

// A candidate that reproduces the first wrong tensor, on one operation or (if null) on all the suspects.
struct Fit {
  std::string list;
  const Operation* at;
};

class Search {
 public:
  Search(const Evidence& evidence, const Miss& miss)
      : evidence_(evidence), miss_(miss), suspects_(evidence.replay.leading_to(*miss.operation, evidence.given)) {
    for (const auto& [name, limits] : miss.limits) targets_.push_back(name);
    for (const Operation* operation : suspects_) suspect_by_index_[operation->info.index] = operation;
    for (const SiteArithmetic& site : evidence.sites) {
      const auto suspect = suspect_by_index_.find(site.operation);
      if (!site.switchable || suspect == suspect_by_index_.end()) continue;
      sites_.push_back(site);
      if (switchable_.empty() || switchable_.back() != suspect->second) switchable_.push_back(suspect->second);
    }
  }

  void run(Finding& finding, std::vector<std::string>& notes) {
    const Switches switches(evidence_.model, sites_);
    std::vector<Fit> fits;
    const auto finds = [&](const std::vector<std::string>& candidates, std::size_t most) {
      const std::vector<Fit> more = try_all(candidates, switches.regrouping, most);
      fits.insert(fits.end(), more.begin(), more.end());
      return confirm(more, finding);
    };
    // One operation's switch that fits by chance must not hide the whole chip's, which is far likelier.
    const bool is_scant = evidence_.is_scant(miss_);
    if (is_scant && !finds(switches.singles(), 0)) finds(switches.combinations(), 0);
    if (!finds(switches.singles(), kMostForSingles) && !finds(switches.combinations(), kMostForCombinations))
      learn_chip(fits, finding);
    if (!is_scant && culprits_.size() == 1 && *culprits_.begin() != nullptr) {
      finding.operation = (*culprits_.begin())->info;
      finding.suspects = {finding.operation};
    }
    if (fits.empty() && finding.explained_by.empty() && switchable_.size() > kMostForCombinations) {
      notes.push_back(
          text("with {} suspects that requantize, {} tried on all of them at once only: dump a tensor between them",
               switchable_.size(),
               switchable_.size() > kMostForSingles ? "switches were" : "combinations of switches were"));
    }
  }

 private:
  bool reproduces(const Replay& replay, const Operations& operations, const std::string& list) const {
    const auto computed = guarded([&] { return replay.run(operations, evidence_.values, list, targets_); });
    return is_result(computed) && std::ranges::all_of(targets_, [&](const std::string& name) {
             const auto found = computed->find(name);
             return found != computed->end() &&
                    compare_or_throw(miss_.shown.at(name), found->second, miss_.limits.at(name)).passed;
           });
  }

  bool changes(const Operation& operation, const std::string& list) const {
    std::vector<std::string> names;
    for (const TensorId id : operation.outputs) {
      if (id != kOmitted) names.push_back(evidence_.replay.name_of(id));
    }
    const auto computed = guarded([&] { return evidence_.replay.run({&operation}, evidence_.values, list, names); });
    return is_result(computed) && std::ranges::any_of(operation.outputs, [&](TensorId id) {
             return id != kOmitted && !identical(computed->at(evidence_.replay.name_of(id)), evidence_.values[id]);
           });
  }

  std::vector<Fit> try_all(const std::vector<std::string>& candidates, const std::string& regrouping,
                           std::size_t most) const {
    std::vector<Fit> fits;
    for (const std::string& list : candidates) {
      if (!regrouping.empty() && list.starts_with(regrouping)) {
        try_regrouped(list, most, fits);
        continue;
      }
      const std::size_t before = fits.size();
      for (std::size_t k = 0; switchable_.size() <= most && k < switchable_.size(); ++k) {
        const Operation* operation = switchable_[k];
        const bool is_last = operation == suspects_.back();
        if (!is_last && !changes(*operation, list)) continue;
        // Those before it give what they gave already, unless that was undefined.
        const Operations rest(is_defined() ? std::ranges::find(suspects_, operation) : suspects_.begin(),
                              suspects_.end());
        if (reproduces(evidence_.replay, rest, aimed(list, std::to_string(operation->info.index))))
          fits.push_back({list, operation});
      }
      if (fits.size() == before && switchable_.size() > 1 && reproduces(evidence_.replay, suspects_, list))
        fits.push_back({list, nullptr});
    }
    return fits;
  }

  bool is_defined() const {
    if (!defined_) defined_ = guarded([&] { evidence_.replay.run(suspects_, evidence_.values, "", targets_); }).ok();
    return *defined_;
  }

  Replay replay_with(const std::string& list) const {
    RunOptions options = evidence_.options.run;
    options.arithmetic = joined(options.arithmetic, list);
    return {evidence_.model, options, [this] { evidence_.keep_going(); }};
  }

  // The suspects in a program whose operations are fused otherwise. There are none if the wrong tensor is fused away.
  Operations suspects_in(const Replay& replay) const {
    const Operation* writer = replay.writer_of(miss_.operation->first_output());
    return writer == nullptr ? Operations() : replay.leading_to(*writer, evidence_.given);
  }

  // A fused QDQ group has its Conv's index, and its QuantizeLinear's output.
  void try_regrouped(const std::string& list, std::size_t most, std::vector<Fit>& fits) const {
    const Replay all_grouped = replay_with(list);
    const Operations suspects = suspects_in(all_grouped);
    Operations grouped;
    for (const Operation* operation : suspects) {
      const auto literal = suspect_by_index_.find(operation->info.index);
      if (literal != suspect_by_index_.end() && literal->second->outputs != operation->outputs)
        grouped.push_back(literal->second);
    }
    const std::size_t before = fits.size();
    for (std::size_t k = 0; grouped.size() <= most && k < grouped.size(); ++k) {
      const Replay replay = replay_with(aimed(list, std::to_string(grouped[k]->info.index)));
      if (reproduces(replay, suspects_in(replay), "")) fits.push_back({list, grouped[k]});
    }
    if (fits.size() == before && grouped.size() > 1 && reproduces(all_grouped, suspects, ""))
      fits.push_back({list, nullptr});
  }

  // Each tensor is judged on the device's earlier ones, so a wrong candidate stops at its first wrong tensor.
  bool reproduces_all(const std::string& arithmetic) const {
    DiffOptions options = evidence_.options;
    options.run.arithmetic = arithmetic;
    const Result<bool> agrees = guarded([&] {
      Evidence again(evidence_.model, options, evidence_.inputs, evidence_.device.reader_of_taken());
      const auto passes = [&](const Operation& operation) {
        again.judge(operation);
        return !again.miss && again.reference_status.ok();
      };
      return std::ranges::all_of(again.program().operations, passes) &&
             again.device.names().size() == evidence_.device.names().size();
    });
    return is_result(agrees) && *agrees;
  }

  // Whether this arithmetic only sends a few ties the other way, however far that spreads. A device that has it, and
  // that gives all its quantized tensors, would show that.
  bool rests_on_noise(const std::string& arithmetic) const {
    if (!miss_.may_be_noise()) return false;
    DiffOptions options{.run = evidence_.options.run, .keep_elements = false};
    options.run.arithmetic = arithmetic;
    const auto device = guarded([&] { return quantized_tensors(evidence_.model, options, evidence_.inputs); });
    if (!is_result(device)) return false;
    options.run = evidence_.options.run;
    Evidence trial(evidence_.model, options, evidence_.inputs, reader_of(*device));
    return std::ranges::all_of(trial.program().operations, [&](const Operation& operation) {
      trial.judge(operation);
      return !trial.has_fault && trial.noisy_elements < kLeastEvidence;
    });
  }

  // Narrowest first: the operation, all of its type, the whole model. A preset is a whole engine's, so for one
  // the widest comes first.
  std::vector<std::string> scopes_of(const Fit& fit) const {
    std::vector<std::string> lists;
    if (fit.at != nullptr)
      lists = {aimed(fit.list, std::to_string(fit.at->info.index)), aimed(fit.list, fit.at->info.type)};
    lists.push_back(fit.list);
    if (std::ranges::count(arithmetic_presets(), fit.list, &Preset::name) > 0) std::ranges::reverse(lists);
    for (std::string& list : lists) list = joined(evidence_.options.run.arithmetic, list);
    return lists;
  }

  // A combination that only adds to one that is listed already says nothing more.
  bool confirm(const std::vector<Fit>& fits, Finding& finding) {
    std::vector<std::string> confirmed;
    for (const Fit& fit : fits) {
      if (std::ranges::any_of(confirmed,
                              [&](const std::string& part) { return part != fit.list && includes(fit.list, part); }))
        continue;
      const std::vector<std::string> lists = scopes_of(fit);
      const auto whole = std::ranges::find_if(lists, [&](const std::string& list) { return reproduces_all(list); });
      if (whole == lists.end() || std::ranges::count(finding.explained_by, *whole) > 0 || rests_on_noise(*whole))
        continue;
      finding.explained_by.push_back(*whole);
      confirmed.push_back(fit.list);
      culprits_.insert(fit.at);
    }
    return !finding.explained_by.empty();
  }

  // What the device gave of the wrong layer and of its inputs.
  DeviceRun run_of_layer() const {
    DeviceRun run{evidence_.inputs, miss_.shown};
    for (const Operation* operation : suspects_) {
      for (const TensorId id : operation->inputs) {
        if (id != kOmitted && evidence_.given[id]) run.tensors[evidence_.replay.name_of(id)] = evidence_.values[id];
      }
    }
    return run;
  }

  std::optional<fitting::Learnt> learn(DeviceRun run, bool alone) const {
    return fitting::learn_from(evidence_.model, evidence_.options.run, std::move(run), miss_.operation->first_output(),
                               alone, [this] { evidence_.keep_going(); });
  }

  // A chip may differ in more ways than two, and in other ways in each kind of layer. Learning it takes many of the
  // device's tensors at once, so that is done only if some arithmetic gives the wrong layer, and noise does not.
  void learn_chip(const std::vector<Fit>& fits, Finding& finding) {
    if (miss_.tensor.is_float_noise) return list_partial(fits, finding);
    const auto is_evident = [&](const std::optional<fitting::Learnt>& learnt) {
      return learnt && learnt->mended >= kLeastEvidence &&
             !rests_on_noise(joined(evidence_.options.run.arithmetic, learnt->list));
    };
    const std::optional<fitting::Learnt> of_layer =
        fits.empty() && !sites_.empty() ? learn(run_of_layer(), true) : std::nullopt;
    if (fits.empty() && !of_layer) return;
    if (const std::optional<fitting::Learnt> of_chip = learn(evidence_.device_run(kMostElementsToLearnFrom), false);
        is_evident(of_chip) && is_one_cause(of_chip->list)) {
      const std::string list = joined(evidence_.options.run.arithmetic, of_chip->list);
      if (reproduces_all(list)) return finding.explained_by.push_back(list);
      if (of_chip->mended > miss_.tensor.own.mismatches) return finding.partly_explained_by.push_back(list);
    }
    list_partial(fits, finding);
    if (is_evident(of_layer))
      finding.partly_explained_by.push_back(joined(evidence_.options.run.arithmetic, of_layer->list));
  }

  void list_partial(const std::vector<Fit>& fits, Finding& finding) {
    for (const Fit& fit : fits) {
      if (std::ranges::any_of(
              fits, [&](const Fit& other) { return other.list != fit.list && includes(fit.list, other.list); }))
        continue;
      const std::string list = scopes_of(fit)[0];
      if (std::ranges::count(finding.partly_explained_by, list) > 0 || rests_on_noise(list)) continue;
      finding.partly_explained_by.push_back(list);
      culprits_.insert(fit.at);
    }
  }

  const Evidence& evidence_;
  const Miss& miss_;
  Operations suspects_;
  std::map<Dim, const Operation*> suspect_by_index_;
  Operations switchable_;
  std::vector<std::string> targets_;  // What the device gave of the wrong operation.
  std::vector<SiteArithmetic> sites_;
  std::set<const Operation*> culprits_;
  mutable std::optional<bool> defined_;
};

}  // namespace

void explain(const Evidence& evidence, const Miss& miss, Finding& finding, std::vector<std::string>& notes) {
  const Dim wrong =
      std::max<Dim>(std::ssize(miss.tensor.wrong), miss.tensor.is_float_noise ? evidence.noisy_elements : 0);
  if (miss.may_be_noise() && wrong < kLeastEvidence) return;
  Search(evidence, miss).run(finding, notes);
}

}  // namespace qref
