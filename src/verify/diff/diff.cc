#include "qref/diff.h"

#include <algorithm>
#include <cmath>

#include "api/model_contents.h"
#include "tensor/boundary.h"
#include "tensor/elements.h"
#include "tensor/error.h"
#include "verify/compare/differences.h"
#include "verify/diff/diagnoser.h"
#include "verify/diff/explain.h"
#include "verify/diff/one_frame.h"
#include "verify/diff/ranking.h"
#include "verify/diff/severity.h"

namespace qref {
namespace {

double largest_finite_magnitude(const Tensor& tensor) { return allowance::largest_magnitude(widen<double>(tensor)); }

void describe_error(const Miss& miss, Finding& finding, std::vector<std::string>& notes) {
  const TensorDiff& tensor = miss.tensor;
  const bool is_explained = !finding.explained_by.empty();
  if (!tensor.is_float_noise) finding.patterns = error_patterns(tensor.device, tensor.expected);
  if (tensor.is_float_noise && !is_explained) {
    finding.diagnoses.push_back(
        {"float-noise", text("float noise: each wrong element comes from a value that {} rounds, which lies so near a "
                             "tie that sound float arithmetic can put it on either side",
                             describe(miss.tie->info))});
  } else if (miss.lost_tie != nullptr && !is_explained && finding.diagnoses.empty() &&
             largest_own_error(tensor) <= largest_finite_magnitude(tensor.expected) / 8) {
    notes.push_back(
        text("{} rounds a value that lies near a tie, and a sound device that rounds it the other way also "
             "differs in \"{}\": dump that operation's result to tell",
             describe(miss.lost_tie->info), tensor.name));
  }
}

// A wiring fault that gives the device's tensor, with errors that no rounding could make, leaves nothing to search for.
bool is_settled(const Ranking::Suspect& suspect) {
  return suspect.is_gross && !suspect.leads.empty() && suspect.leads[0].match.is_whole &&
         !suspect.leads[0].may_be_arithmetic;
}

void add_diagnoses(const Evidence& evidence, const Ranking::Suspect& suspect, Finding& finding) {
  const Operations suspects = evidence.suspects_for(*suspect.miss.operation);
  const Operation* main = evidence.layers.single(suspects);
  const bool is_arithmetic = !finding.explained_by.empty() || !finding.partly_explained_by.empty();
  for (const diagnose::Lead& lead : suspect.leads) {
    if (is_arithmetic && (lead.may_be_arithmetic || !lead.diagnosis.reproduces)) continue;
    finding.diagnoses.push_back(lead.diagnosis);
    if (finding.diagnoses.size() > 1 || main != nullptr || lead.at == nullptr || is_arithmetic) continue;
    finding.operation = lead.at->info;
    finding.suspects = {finding.operation};
  }
  if (finding.suspects.size() == 1) finding.layer = finding.operation;
  if (main != nullptr && finding.suspects.size() > 1) finding.layer = main->info;
}

Finding investigate(Evidence& evidence, const Ranking::Suspect& suspect, std::vector<std::string>& notes) {
  const Miss& miss = suspect.miss;
  evidence.restore(*miss.operation);
  Finding finding{.operation = miss.operation->info, .tensor = miss.tensor.name, .comparison = miss.tensor.own};
  for (const Operation* each : evidence.suspects_for(*miss.operation)) finding.suspects.push_back(each->info);
  if (evidence.options.explain && !is_settled(suspect)) explain(evidence, miss, finding, notes);
  add_diagnoses(evidence, suspect, finding);
  if (miss.tensor.own.problem.empty()) describe_error(miss, finding, notes);
  if (finding.diagnoses.empty() && evidence.is_scant(miss)) {
    notes.push_back(
        text("\"{}\" has too few and too small errors to tell a cause from a coincidence: "
             "dump the tensors before it, or try another input",
             miss.tensor.name));
  }

  const Operation& at_fault = *std::ranges::find(evidence.program().operations, finding.operation.index,
                                                 [](const Operation& o) { return o.info.index; });
  // The working of a later layer than the one at fault would only mislead.
  if (miss.element >= 0 && &evidence.layers.main_of(at_fault) == &evidence.layers.main_of(*miss.operation))
    finding.working = show_working(evidence, *miss.operation, miss.tensor.name, miss.element);
  const Result<TensorsByName> outputs = evidence.recompute(at_fault);
  for (const TensorId id : at_fault.inputs)
    finding.inputs.push_back(id == kOmitted ? NamedTensor()
                                            : NamedTensor{evidence.replay.name_of(id), evidence.values[id]});
  for (const TensorId id : at_fault.outputs) {
    const std::string name = id == kOmitted ? "" : evidence.replay.name_of(id);
    finding.outputs.push_back({name, id != kOmitted && outputs.ok() ? outputs->at(name) : Tensor()});
  }
  return finding;
}

std::vector<Drift> drift_of(const Evidence& evidence) {
  std::vector<Drift> all;
  for (const TensorId id : evidence.program().outputs) {
    if (evidence.replay.writer_of(id) == nullptr || evidence.undefined.contains(id)) continue;
    const std::string& name = evidence.replay.name_of(id);
    const Tensor& reference = evidence.reference.values[id];
    const Comparison total =
        compare_or_throw(evidence.values[id], reference, leaving_out(evidence.unspecified.of(name), {}));
    if (!total.problem.empty()) continue;
    all.push_back({name, evidence.given[id], total.elements, total.different, total.largest_error,
                   total.different > 0 ? largest_finite_magnitude(reference) : 0});
  }
  return all;
}

// False if the format leaves all of it unspecified.
bool was_compared(const TensorDiff& tensor) {
  return tensor.own.elements > 0 || !tensor.own.problem.empty() || element_count(tensor.shape) == 0;
}

// An input is taken on trust. If it is in another form, the first layer is far off for no reason.
bool may_have_misread_input(const DiffReport& report, const Ranking::Suspect& suspect) {
  const Finding& first = *report.first;
  const auto earliest = std::ranges::find_if(report.operations, [](const auto& row) { return !row.tensors.empty(); });
  const bool has_reason = !first.explained_by.empty() || !first.partly_explained_by.empty() ||
                          !first.diagnoses.empty() || !first.patterns.empty() || !first.comparison.problem.empty();
  return first.layer && earliest->tensors[0].name == first.tensor && suspect.is_gross && !has_reason &&
         4 * first.comparison.mismatches > first.comparison.elements;
}

void drop_elements(OperationDiff& row) {
  for (TensorDiff& tensor : row.tensors) {
    tensor.device = tensor.expected = {};
    tensor.wrong = Dims();
  }
}

EndState end_state_of(const Evidence& evidence) {
  EndState end;
  for (const TensorId id : evidence.program().outputs) end.outputs[evidence.replay.name_of(id)] = evidence.values[id];
  for (const auto& [name, variable] : evidence.replay.variables()) end.variables[name] = variable.value;
  return end;
}

}  // namespace

DiffReport diff_with(const Model& model, const std::vector<NamedTensor>& inputs, const DeviceReader& reader,
                     DiffOptions options, EndState* end) {
  // Every run within the diff reports to this. Only the search for arithmetic has no steps of its own to count.
  Progress progress(options.run.on_progress);
  bool is_searching = false;
  options.run.on_progress = [&](Dim, Dim) { return is_searching ? progress.tick() : progress.keep_going(); };

  Evidence evidence(model, options, inputs, reader);
  Diagnoser diagnoser(evidence);
  Ranking ranking(evidence);
  DiffReport report{.model = model.contents().name};
  const std::vector<Operation>& operations = evidence.program().operations;
  progress.expect(std::ssize(operations));
  for (const Operation& operation : operations) {
    OperationDiff& row = report.operations.emplace_back(evidence.judge(operation));
    report.compared += std::ranges::count_if(row.tensors, was_compared);
    if (evidence.miss) ranking.add(row, diagnoser.leads_for(*evidence.miss));
    if (!options.keep_elements) drop_elements(row);
    progress.advance();
  }
  for (std::size_t k = 0; k < operations.size(); ++k)
    report.operations[k].layer = evidence.layers.main_of(operations[k]).info.index;
  report.unmatched = evidence.device.unmatched();
  report.notes = evidence.all_notes();
  if (report.compared == 0) {
    const std::string hint = report.unmatched.empty() ? "" : text("; these match no tensor: {}", report.unmatched);
    usage_error("nothing was compared: the device gave no tensor that the model computes{}", hint);
  }
  report.drift = drift_of(evidence);
  if (end != nullptr) *end = end_state_of(evidence);
  if (ranking.headline() == nullptr) return report;

  is_searching = true;
  report.first = investigate(evidence, *ranking.headline(), report.notes);
  is_searching = false;
  report.faults = ranking.faults(*report.first, progress);
  if (may_have_misread_input(report, *ranking.headline())) {
    report.notes.emplace_back(
        "the very first layer is far off, so check the files: is each in the model's order of axes "
        "(a map's \"axes\" states another), and in its signedness?");
  }
  if (diagnoser.cut_short() > 0 && report.first->explained_by.empty()) {
    report.notes.push_back(
        text("not every wiring fault was tried on {} of the wrong tensors, as that would take too long: "
             "fewer layers between dumps, or fewer wrong ones, would help",
             diagnoser.cut_short()));
  }
  progress.expect(0);
  progress.check();
  return report;
}

Result<DiffReport> diff(const Model& model, const std::vector<NamedTensor>& inputs,
                        const std::vector<NamedTensor>& device, const DiffOptions& options) noexcept {
  return guarded([&] { return diff_with(model, inputs, reader_of(device), options); });
}

Result<DiffReport> diff_folder(const Model& model, const std::vector<NamedTensor>& inputs, const std::string& folder,
                               const std::string& map_file, const DiffOptions& options) noexcept {
  return guarded([&] { return diff_with(model, inputs, reader_of_folder(model, folder, map_file), options); });
}

}  // namespace qref
