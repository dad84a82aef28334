#include "qref/diff.h"

#include <algorithm>
#include <functional>
#include <set>

#include "api/model_contents.h"
#include "ops/movement.h"
#include "qref/dump.h"
#include "tensor/boundary.h"
#include "tensor/elements.h"
#include "tensor/error.h"
#include "verify/compare/differences.h"
#include "verify/diff/evidence.h"

namespace qref {
namespace {

// Gives those of the device's tensors that are among the wanted.
using DeviceReader = std::function<DeviceDump(const std::vector<TensorInfo>& wanted)>;

TensorInfo info_of(const NamedTensor& tensor) { return {tensor.name, tensor.value.type(), tensor.value.shape()}; }

std::set<std::string> names_in(const std::vector<NamedTensor>& tensors) {
  std::set<std::string> names;
  for (const NamedTensor& tensor : tensors) names.insert(tensor.name);
  return names;
}

// A device's tensor in the wanted type and, if it has that many elements, shape.
Tensor adapted(Tensor tensor, const TensorInfo& wanted, std::vector<std::string>& notes) {
  if (is_fully_known(wanted.shape) && element_count(*wanted.shape) == tensor.size())
    tensor = reshaped(tensor, *wanted.shape);
  const Result<Tensor> converted = conform(tensor, wanted);
  const bool same_width = is_integer(tensor.type()) && bit_width(tensor.type()) == bit_width(wanted.type);
  if (converted.ok() && !(same_width && is_float(wanted.type))) return *converted;
  if (!same_width || !matches(tensor.shape(), wanted.shape)) return unwrap(converted);
  notes.push_back(
      text("the device's \"{}\" is {}, whose bits were read as {}", wanted.name, tensor.type(), wanted.type));
  return ops::Operator(ops::Bitcast{wanted.type}).evaluate(std::vector{tensor})[0];
}

class Differ {
 public:
  Differ(const Model& model, const DiffOptions& options, const DeviceReader& read)
      : contents_(model.contents()), read_(read), evidence_{model, options, Replay(model, options.run)} {
    report_.model = contents_.name;
  }

  DiffReport run(const std::vector<NamedTensor>& inputs) && {
    gather_inputs(inputs);
    run_reference();
    gather_device();
    for (const Operation& operation : program().operations) judge(operation);
    if (report_.compared == 0) {
      const std::string hint = report_.unmatched.empty() ? "" : text("; these match no tensor: {}", report_.unmatched);
      usage_error("nothing was compared: the device gave no tensor that the model computes{}", hint);
    }
    if (wrong_ != nullptr) investigate();
    return std::move(report_);
  }

 private:
  const Program& program() const { return evidence_.replay.program(); }

  // The caller's, then the device's, then seeded ones.
  void gather_inputs(const std::vector<NamedTensor>& inputs) {
    evidence_.inputs = inputs;
    const std::set<std::string> given = names_in(inputs);
    std::vector<TensorInfo> open = contents_.inputs;
    std::erase_if(open, [&](const TensorInfo& info) { return given.contains(info.name); });
    for (const auto& [name, value] : read_(open).tensors) {
      evidence_.inputs.push_back({name, adapted(value, contents_.tensors[contents_.bindable.at(name)], report_.notes)});
    }
  }

  void run_reference() {
    RunOptions options = evidence_.options.run;
    Result<std::vector<NamedTensor>> kept = reference_run(options);
    if (kept.status().verdict == Verdict::unpredictable) {
      options.arithmetic = joined(options.arithmetic, "accumulator=wrap");
      reference_is_defined_ = false;
      const Status why = kept.status();
      kept = reference_run(options);
      if (!kept.ok()) throw Error{why};
      report_.notes.push_back(
          text("the reference run wraps its accumulators, as the format gives no result: {}", why.message()));
    }
    in_order_ = unwrap(std::move(kept));
    for (const auto& [name, value] : in_order_) reference_[name] = value;
  }

  Result<std::vector<NamedTensor>> reference_run(const RunOptions& options) {
    Interpreter interpreter = unwrap(Interpreter::create(evidence_.model, options));
    for (const auto& [name, value] : evidence_.inputs) unwrap(interpreter.set_input(name, value));
    if (evidence_.options.random) unwrap(interpreter.set_random_inputs(*evidence_.options.random));
    interpreter.keep_all();
    if (Status ran = interpreter.run(); !ran.ok()) return ran;
    evidence_.values.assign(program().tensors.size(), {});
    for (TensorId id = 0; id < std::ssize(program().tensors); ++id) evidence_.values[id] = program().tensors[id].value;
    for (const auto& [name, id] : contents_.bindable) evidence_.values[id] = interpreter.input(name);
    const std::set<std::string> given = names_in(evidence_.inputs);
    for (const TensorId id : program().inputs) {
      const std::string& name = evidence_.replay.name_of(id);
      if (!given.contains(name)) evidence_.inputs.push_back({name, evidence_.values[id]});
    }
    return interpreter.kept();
  }

  // An inner value's name starts with its operation's first output, or in a subgraph with "operation<index>.".
  const Operation* operation_of(const std::string& name) const {
    for (std::size_t end = name.size(); end != std::string::npos && end > 0; end = name.rfind('.', end - 1)) {
      const std::string head = name.substr(0, end);
      if (const auto id = contents_.readable.find(head); id != contents_.readable.end())
        return evidence_.replay.writer_of(id->second);
      if (const auto caller = callers_.find(head); caller != callers_.end()) return caller->second;
    }
    return nullptr;
  }

  void gather_device() {
    for (const Operation& operation : program().operations) {
      if (!operation.subprograms.empty()) callers_[text("operation{}", operation.info.index)] = &operation;
    }
    std::vector<TensorInfo> wanted;
    for (const NamedTensor& tensor : in_order_) {
      wanted.push_back(info_of(tensor));
      if (const Operation* operation = operation_of(tensor.name)) evidence_.results[operation].push_back(tensor.name);
    }
    DeviceDump dump = read_(wanted);
    report_.unmatched = std::move(dump.unmatched);
    for (const auto& [name, value] : dump.tensors) {
      const Tensor& reference = reference_.at(name);
      const Tensor tensor = adapted(value, info_of({name, reference}), report_.notes);
      if (operation_of(name) != nullptr) {
        evidence_.device[name] = tensor;
      } else if (!identical(tensor, reference)) {
        report_.notes.push_back(
            text("the device's \"{}\" is not the value that was given for it, and was not used", name));
      }
    }
    evidence_.given.resize(program().tensors.size());
  }

  // What the operation gives on the device's own inputs. If those are the reference's, so are its results.
  Result<TensorsByName> recompute(const Operation& operation) {
    const auto strays = [&](TensorId id) {
      if (id == kOmitted || evidence_.replay.writer_of(id) == nullptr) return false;
      return evidence_.values[id].data() != reference_.at(evidence_.replay.name_of(id)).data();
    };
    if (!reference_is_defined_ || std::ranges::any_of(operation.inputs, strays)) {
      return guarded([&] { return evidence_.replay.run({&operation}, evidence_.values); }, contents_.name);
    }
    TensorsByName results;
    for (const std::string& name : evidence_.results[&operation]) results[name] = reference_.at(name);
    return results;
  }

  void judge(const Operation& operation) {
    // A result that is undefined here is undefined in all that follows, until the device gives a tensor again.
    std::string undefined;
    for (const TensorId id : operation.inputs) {
      if (const auto found = undefined_.find(id); found != undefined_.end()) undefined = found->second;
    }
    TensorsByName expected;
    if (undefined.empty()) {
      Result<TensorsByName> results = recompute(operation);
      if (results.ok()) {
        expected = *std::move(results);
      } else {
        undefined = text("the format gives no result: {}", results.status().message());
      }
    }
    OperationDiff& row = report_.operations.emplace_back(OperationDiff{operation.info});
    for (const std::string& name : evidence_.results[&operation]) {
      if (!evidence_.device.contains(name)) continue;
      const TensorDiff& judged = row.tensors.emplace_back(compare_tensor(name, expected[name], undefined));
      ++report_.compared;
      if (judged.own.passed || wrong_ != nullptr) continue;
      wrong_ = &operation;
      first_ = judged;
    }
    for (const TensorId id : operation.outputs) {
      if (id == kOmitted) continue;
      const std::string& name = evidence_.replay.name_of(id);
      evidence_.given[id] = evidence_.device.contains(name);
      const Tensor& value = evidence_.given[id] ? evidence_.device[name] : expected[name];
      evidence_.values[id] = !value || identical(value, reference_.at(name)) ? reference_.at(name) : value;
      if (!value) undefined_[id] = undefined;
    }
  }

  TensorDiff compare_tensor(const std::string& name, const Tensor& expected, const std::string& undefined) const {
    const Tensor& device = evidence_.device.at(name);
    const Tensor& reference = reference_.at(name);
    TensorDiff judged{.name = name, .device = device, .expected = expected};
    judged.total = compare(device, reference, evidence_.tolerance_for(reference));
    if (!expected) {
      judged.own.problem = judged.inherited.problem =
          undefined.empty() ? "it is not computed on the device's inputs" : undefined;
      return judged;
    }
    judged.own = compare_and_locate(device, expected, judged.wrong);
    judged.inherited = compare_and_locate(expected, reference, judged.inherited_wrong);
    return judged;
  }

  Comparison compare_and_locate(const Tensor& actual, const Tensor& expected, Dims& wrong) const {
    const Tolerance tolerance = evidence_.tolerance_for(expected);
    Comparison comparison = compare(actual, expected, tolerance);
    if (comparison.mismatches == 0) return comparison;
    const std::vector<Difference> all = differences(actual, expected, tolerance);
    for (Dim i = 0; i < std::ssize(all); ++i) {
      if (!all[i].passes) wrong.push_back(i);
    }
    return comparison;
  }

  void investigate() {
    Finding& finding =
        report_.first.emplace(Finding{.operation = wrong_->info, .tensor = first_.name, .comparison = first_.own});
    for (const Operation* suspect : evidence_.replay.cone(wrong_->first_output(), evidence_.given))
      finding.suspects.push_back(suspect->info);
    if (evidence_.options.explain) explain(evidence_, *wrong_, finding, report_.notes);
    if (first_.own.problem.empty()) finding.patterns = error_patterns(first_.device, first_.expected);
    if (!first_.wrong.empty()) finding.working = show_working(evidence_, *wrong_, first_.name, first_.wrong[0]);

    const Operation& at_fault = *std::ranges::find(program().operations, finding.operation.index,
                                                   [](const Operation& o) { return o.info.index; });
    const Result<TensorsByName> outputs = recompute(at_fault);
    for (const TensorId id : at_fault.inputs) {
      finding.inputs.push_back(id == kOmitted ? NamedTensor()
                                              : NamedTensor{evidence_.replay.name_of(id), evidence_.values[id]});
    }
    for (const TensorId id : at_fault.outputs) {
      const std::string name = id == kOmitted ? "" : evidence_.replay.name_of(id);
      finding.outputs.push_back({name, id != kOmitted && outputs.ok() ? outputs->at(name) : Tensor()});
    }
  }

  const Model::Contents& contents_;
  const DeviceReader& read_;
  Evidence evidence_;
  DiffReport report_;
  std::vector<NamedTensor> in_order_;  // The reference run's tensors.
  TensorsByName reference_;
  bool reference_is_defined_ = true;
  std::map<std::string, const Operation*> callers_;
  std::map<TensorId, std::string> undefined_;
  const Operation* wrong_ = nullptr;  // Gives the first wrong tensor.
  TensorDiff first_;
};

}  // namespace

Tolerance Evidence::tolerance_for(const Tensor& expected) const {
  return overridden(default_tolerance(expected), options.tolerance, expected.type());
}

bool Evidence::agrees(const TensorsByName& computed, const std::vector<std::string>& names) const {
  return std::ranges::all_of(names, [&](const std::string& name) {
    const auto found = computed.find(name);
    return found != computed.end() && compare(device.at(name), found->second, tolerance_for(found->second)).passed;
  });
}

Result<DiffReport> diff(const Model& model, const std::vector<NamedTensor>& inputs,
                        const std::vector<NamedTensor>& device, const DiffOptions& options) noexcept {
  return guarded([&] {
    const DeviceReader read = [&](const std::vector<TensorInfo>& wanted) {
      std::map<std::string, bool> is_taken;
      for (const TensorInfo& info : wanted) is_taken[info.name] = false;
      DeviceDump dump;
      for (const NamedTensor& tensor : device) {
        const auto found = is_taken.find(tensor.name);
        if (found == is_taken.end()) {
          dump.unmatched.push_back(tensor.name);
          continue;
        }
        if (std::exchange(found->second, true)) usage_error("the device's \"{}\" is given twice", tensor.name);
        dump.tensors.push_back(tensor);
      }
      return dump;
    };
    return Differ(model, options, read).run(inputs);
  });
}

Result<DiffReport> diff_folder(const Model& model, const std::vector<NamedTensor>& inputs, const std::string& folder,
                               const std::string& map_file, const DiffOptions& options) noexcept {
  return guarded([&] {
    const DeviceReader read = [&](const std::vector<TensorInfo>& wanted) {
      return unwrap(read_dump(folder, wanted, map_file, model.contents().options.limits, model.tensors()));
    };
    return Differ(model, options, read).run(inputs);
  });
}

}  // namespace qref
