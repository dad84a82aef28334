#include "verify/diff/evidence.h"

#include <algorithm>
#include <numeric>

#include "api/model_contents.h"
#include "ops/remarks.h"
#include "runtime/file_notes.h"
#include "runtime/replacements.h"
#include "tensor/boundary.h"
#include "tensor/elements.h"
#include "tensor/error.h"
#include "tensor/spare_bits.h"
#include "verify/compare/differences.h"
#include "verify/compare/error_maps.h"
#include "verify/compare/tolerance.h"
#include "verify/diff/severity.h"

namespace qref {
namespace {

// Also draws the maps of the elements that fail, and lists those if `wrong` is not null.
Comparison compare_and_locate(const Tensor& actual, const Tensor& expected, const Tolerance& tolerance,
                              std::vector<ErrorMap>& maps, Dims* wrong) {
  MapDrawer drawer(expected.shape());
  const auto locate = [&](std::span<const Dim> positions) {
    drawer.add(positions);
    if (wrong != nullptr) wrong->insert(wrong->end(), positions.begin(), positions.end());
  };
  Comparison comparison = compare_or_throw(actual, expected, tolerance, locate);
  // If only the tensor as a whole breaks a limit, every difference counts.
  if (!comparison.beyond.empty() && comparison.mismatches == 0) compare_or_throw(actual, expected, {}, locate);
  maps = std::move(drawer).finish();
  return comparison;
}

bool is_constant(const Operation& operation) {
  return operation.inputs.empty() && operation.subprograms.empty() && !operation.uses_variables;
}

// Whether a run failed for what the model does with its data, and not for a reason of qref's own.
bool is_verdict_on_data(const Status& status) {
  return status.verdict == Verdict::invalid || status.verdict == Verdict::unpredictable ||
         status.limit == Limit::loop_iterations;
}

// The run says which they are. They may be among the files that have no tensor's name.
[[noreturn]] void refuse_missing_inputs(Interpreter& binder, const std::vector<std::string>& misnamed) {
  Status status = binder.run();
  if (!misnamed.empty()) {
    status.reason += text(". If one of these files holds an input, a map file must say so: {}", abridged(misnamed, 8));
  }
  throw Error{status};
}

}  // namespace

Evidence::Evidence(const Model& of, const DiffOptions& with, const std::vector<NamedTensor>& given_inputs,
                   const DeviceReader& reader, const std::vector<std::string>& also_wanted)
    : model(of),
      options(with),
      chosen(for_model(with.tolerance, of)),
      device(of, reader, notes),
      inputs(given_inputs),
      runner(with.run, of.contents().options.limits, [this] { keep_going(); }),
      reference(of, with.run, gather_sources(), runner, [this] { keep_going(); }),
      following(reference),
      replay(following.replay),
      values(following.values),
      given(values.size()),
      layers(replay),
      unspecified(replay, runner),
      wanted_(also_wanted.begin(), also_wanted.end()),
      doubts_(replay, given, following.context([this](TensorId id) { return source_or_given(id); }),
              {of, with.run, [this](const std::string& name) { return wanted_.contains(name); }}),
      budget_(of.contents().options.limits.work) {}

// An input is the caller's, or else the device's, or else seeded, or else its default.
std::vector<Tensor> Evidence::gather_sources() {
  const Model::Contents& contents = model.contents();
  std::set<std::string> bound;
  for (NamedTensor& input : inputs) bound.insert(input.name = contents.input_name(input.name));
  for (const TensorInfo& input : contents.inputs) {
    const Tensor shown = bound.contains(input.name) ? Tensor() : device.take_input(input);
    if (shown) bound.insert(inputs.emplace_back(NamedTensor{input.name, shown}).name);
  }
  Interpreter binder = unwrap(Interpreter::create(model, options.run));
  for (const auto& [name, value] : inputs) unwrap(binder.set_input(name, value));
  if (options.random) unwrap(binder.set_random_inputs(*options.random));
  for (const TensorInfo& input : contents.inputs) {
    if (bound.contains(input.name)) continue;
    if (!binder.input(input.name)) refuse_missing_inputs(binder, device.misnamed());
    inputs.push_back({input.name, binder.input(input.name)});
  }
  for (const NamedTensor& input : inputs) check_spare_bits(input.name, binder.input(input.name));

  std::vector<Tensor> sources;
  for (const SourceTensor& tensor : contents.program().tensors) sources.push_back(tensor.value);
  for (const auto& [name, id] : contents.bindable) sources[id] = binder.input(name);
  for (TensorId id = 0; id < std::ssize(sources); ++id) {
    const std::string& name = contents.tensors[id].name;
    if (sources[id] && contents.readable.at(name) == id) device.check_source(name, sources[id]);
  }
  // A result may be an input, passed through, and must outlive the caller's buffer.
  for (const NamedTensor& input : inputs) {
    Tensor& value = sources[contents.bindable.at(input.name)];
    if (value.data() != contents.program().tensors[contents.bindable.at(input.name)].value.data())
      value = cloned(value);
  }
  return sources;
}

void Evidence::keep_going() const {
  if (options.run.on_progress && !options.run.on_progress(done_, std::ssize(program().operations)))
    usage_error("the diff was cancelled");
}

OperationStep Evidence::step_reference(const Operation& operation) {
  const auto attempt = [&] {
    const auto keeps = [&](const std::string& name) { return device.may_give(name) || wanted_.contains(name); };
    return guarded([&] { return reference.run(operation, keeps, &budget_); }, model.contents().name);
  };
  Result<OperationStep> step = attempt();
  if (step.status().verdict == Verdict::unpredictable && reference_status.ok()) {
    reference_status = step.status();
    reference.add_switches("accumulator=wrap");
    step = attempt();
    notes.push_back(text("the reference run wraps its accumulators, as the format gives no result: {}",
                         reference_status.message()));
  }
  if (!step.ok())
    throw Error{is_verdict_on_data(step.status()) && !reference_status.ok() ? reference_status : step.status()};
  reference_work = budget_.spent();
  return *std::move(step);
}

// The reference goes on with the device's random numbers, so that all that follows from them can be compared.
void Evidence::adopt_draws(const Operation& operation, const OperationStep& step, const TensorsByName& shown) {
  const auto is_drawn = [](const Node& node) { return node.op.as<ops::Drawn>() != nullptr; };
  if (!step.layer || std::ranges::none_of(step.layer->graph.nodes, is_drawn)) return;
  for (const auto& [name, value] : shown) {
    if (spec_of(value) != spec_of(results.at(name)) || identical(value, results.at(name))) continue;
    results[name] = value;
    adopted_.push_back(name);
  }
  reference.store(operation, results);
}

TensorsByName Evidence::pass_over(const Operation& operation) {
  if (done_ > 0) reference.release_after(program().operations[done_ - 1]);
  results.clear();
  OperationStep step = step_reference(operation);
  unspecified.find_in(step);
  ++done_;
  results = step.by_name();
  reference.store(operation, results);
  following.learn_constants(step);
  layers.add(operation, step);
  sites.insert(sites.end(), step.sites.begin(), step.sites.end());
  if (!idle_) idle_ = step.idle;
  std::erase_if(*idle_, [&](const std::string& note) { return std::ranges::count(step.idle, note) == 0; });
  float_groups_ += step.layer && step.layer->parts[0].stays_in_floats ? 1 : 0;

  TensorsByName shown = device.take(step.results);
  adopt_draws(operation, step, shown);
  order_.clear();
  for (const StepResult& result : step.results) order_.push_back(result.name);
  return shown;
}

std::vector<std::string> Evidence::all_notes() const {
  std::vector<std::string> all = reference_status.ok() && idle_ ? *idle_ : std::vector<std::string>();
  std::ranges::copy(notes_on_file(model.contents().program(), options.run), std::back_inserter(all));
  if (float_groups_ > 0)
    all.push_back(
        text("QDQ groups that stay in floats: {}. qref inspect, with the same arithmetic, says why", float_groups_));
  if (std::string note = unspecified.note_on(device.names()); !note.empty()) all.push_back(std::move(note));
  if (!adopted_.empty())
    all.push_back("the device drew random numbers of its own, which were taken as they are and not compared: " +
                  abridged(adopted_, 8));
  all.insert(all.end(), notes.begin(), notes.end());
  return all;
}

DeviceRun Evidence::device_run(Dim most_elements) const {
  DeviceRun run{.inputs = inputs, .unmatched = device.unmatched(), .notes = all_notes()};
  for (const std::string& name : device.names()) {
    const Tensor tensor = device.at(name);
    if ((most_elements -= tensor.size()) < 0) break;
    run.tensors[name] = tensor;
  }
  return run;
}

Tensor Evidence::source_or_given(TensorId id) const {
  return values[id] || !given[id] ? values[id] : device.at(replay.name_of(id));
}

bool Evidence::strays(const Operation& operation) const {
  return std::ranges::any_of(operation.inputs, [&](TensorId id) {
    return id != kOmitted && values[id].data() != reference.values[id].data();
  });
}

// A result that is undefined here is undefined in all that follows, until the device gives a tensor again.
TensorsByName Evidence::expected_of(const Operation& operation, std::string& why_not) {
  const bool has_state = replay.has_state(operation);
  if (has_state) why_not = variables_undefined_;
  for (const TensorId id : operation.inputs) {
    if (const auto found = undefined.find(id); found != undefined.end()) why_not = found->second;
  }
  if (why_not.empty()) {
    if (reference_status.ok() && !has_state && !strays(operation)) return results;
    const auto keeps = [&](const std::string& name) { return results.contains(name); };
    Result<TensorsByName> computed =
        guarded([&] { return following.run(operation, keeps).by_name(); }, model.contents().name);
    if (computed.ok() || !is_verdict_on_data(computed.status())) return unwrap(std::move(computed));
    why_not = text("the format gives no result: {}", computed.status().message());
  }
  if (has_state) variables_undefined_ = why_not;
  return {};
}

OperationDiff Evidence::judge(const Operation& operation) {
  miss.reset();
  partial_doubts_.clear();
  const TensorsByName shown = pass_over(operation);
  for (const auto& [name, value] : shown) wanted_.insert(name);
  std::string why_not;
  TensorsByName expected = expected_of(operation, why_not);
  for (const TensorId id : operation.outputs) {
    if (id != kOmitted) given[id] = shown.contains(replay.name_of(id));
  }
  OperationDiff row{operation.info};
  row.is_isolated =
      std::ranges::all_of(replay.feeding(operation, given), [](const Operation* o) { return is_constant(*o); });
  bool is_downstream = replay.has_state(operation) && !after_a_miss_.empty();
  for (const TensorId id : operation.inputs)
    is_downstream = is_downstream || (id != kOmitted && after_a_miss_.contains(replay.writer_of(id)));
  if (is_downstream) after_a_miss_.insert(&operation);

  for (const std::string& name : order_) {
    if (!shown.contains(name) || std::ranges::count(adopted_, name) > 0) continue;
    expected[name] = replaced_where(unspecified.of(name), expected[name], results.at(name));
    TensorDiff& judged =
        row.tensors.emplace_back(judge_tensor(operation, name, shown.at(name), expected[name], is_downstream));
    if (!expected[name]) {
      judged.own.problem = judged.inherited.problem =
          why_not.empty() ? "it is not computed on the device's inputs" : why_not;
    }
    if (!judged.own.passed) note_miss(operation, judged, shown, expected);
  }
  store(operation, shown, expected, why_not);
  return row;
}

// A tensor that is the reference's shares its memory, which is how strays() tells. One that is undefined has the
// reference's value in its place, and stays, since restore() could not compute it. So does a user's function's result,
// which doubts_ could not.
void Evidence::store(const Operation& operation, const TensorsByName& shown, TensorsByName& expected,
                     const std::string& why_not) {
  for (const TensorId id : operation.outputs) {
    if (id == kOmitted) continue;
    const std::string& name = replay.name_of(id);
    const Tensor& value = given[id] ? shown.at(name) : expected[name];
    values[id] = !value || identical(value, reference.values[id]) ? reference.values[id] : value;
    if (!value) undefined[id] = why_not;
    if (given[id] && replay.has_state(operation)) replay.adopt(expected[name], value);
  }
  for (const TensorId id : following.last_used_by(operation)) {
    const bool is_replaced =
        !given[id] && replacement_of(replay.writer_of(id)->info, options.run.replacements) != nullptr;
    if (!undefined.contains(id) && !is_replaced) values[id] = {};
  }
}

allowance::Doubt Evidence::doubt_of(const Operation& operation, const std::string& name, const Tensor& expected,
                                    const Tensor& shown) {
  if (!shown || allowance::is_real(expected.type())) return doubts_.of(operation, name);
  const auto [doubt, is_new] = partial_doubts_.try_emplace(name);
  if (!is_new) return doubt->second;
  // Unless float noise is to pass, all that matters is whether the elements that fail are all noise.
  const Tolerance limits = overridden({}, chosen, expected.type());
  const Dims positions = mismatches_of(shown, expected, limits);
  const bool stops_at_fault = !limits.float_noise && limits.mismatch_share == 0;
  return doubt->second = doubts_.at(operation, name, positions, shown, expected, stops_at_fault);
}

Tolerance Evidence::limits_for(const Operation& operation, const std::string& name, const Tensor& expected,
                               const Tensor& shown) {
  const bool is_needed = allowance::needs_doubt(expected.type(), chosen);
  return allowance::tolerance_of(is_needed ? doubt_of(operation, name, expected, shown) : allowance::Doubt(), expected,
                                 chosen);
}

TensorDiff Evidence::judge_tensor(const Operation& operation, const std::string& name, const Tensor& shown,
                                  const Tensor& expected, bool is_downstream) {
  const Tensor& whole_run = results.at(name);
  const ElementType type = shown.type();
  TensorDiff judged{.name = name, .device = shown, .expected = expected, .shape = shown.shape()};
  const bool is_comparable = spec_of(expected) == spec_of(shown);
  const bool is_as_expected = identical(shown, expected);
  const bool differs = !is_as_expected || (is_downstream && !identical(shown, whole_run));
  const Tensor left_out = is_comparable && shown.shape() == whole_run.shape() ? unspecified.of(name) : Tensor();
  const Tolerance limits = leaving_out(
      left_out, is_comparable && differs ? limits_for(operation, name, expected, shown) : overridden({}, chosen, type));
  if (expected) judged.own = compare_and_locate(shown, expected, limits, judged.own_maps, &judged.wrong);

  // Until a tensor fails, a float has only drifted from the reference run by what each operation was allowed.
  const bool only_drifts = allowance::is_real(type) && !limits_elements(chosen, type) && !is_downstream;
  const Tolerance any_drift = leaving_out(left_out, {.ulp = INT64_MAX});
  if (expected) {
    judged.inherited = compare_and_locate(expected, whole_run, only_drifts ? any_drift : limits, judged.inherited_maps,
                                          options.keep_elements ? &judged.inherited_wrong : nullptr);
  }
  judged.total = is_as_expected
                     ? judged.inherited
                     : compare_or_throw(shown, whole_run, only_drifts && judged.own.passed ? any_drift : limits);
  return judged;
}

void Evidence::note_miss(const Operation& operation, TensorDiff& judged, const TensorsByName& shown,
                         TensorsByName& expected) {
  after_a_miss_.insert(&operation);
  Miss found{.operation = &operation, .element = judged.wrong.empty() ? -1 : judged.wrong[0], .shown = shown};
  if (judged.own.problem.empty()) {
    const allowance::Doubt doubt = doubt_of(operation, judged.name, judged.expected, judged.device);
    if (doubt.with_noise) {
      Tolerance with_noise = chosen.value_or(Tolerance());
      with_noise.float_noise = true;
      const Comparison beyond =
          compare_or_throw(judged.device, judged.expected, allowance::tolerance_of(doubt, judged.expected, with_noise));
      judged.is_float_noise = beyond.passed;
      if (!beyond.first.empty()) {
        const Dims strides = strides_of(judged.shape);
        found.element = std::inner_product(strides.begin(), strides.end(), beyond.first[0].coordinates.begin(), Dim{0});
      }
    }
    found.tie = doubt.tie;
    found.lost_tie = doubt.lost_tie;
  }
  noisy_elements += judged.is_float_noise ? judged.own.mismatches : 0;
  has_fault = has_fault || !judged.is_float_noise;
  if (miss && (judged.is_float_noise || !miss->tensor.is_float_noise)) return;
  for (const auto& [name, value] : shown) {
    found.limits[name] = spec_of(expected[name]) == spec_of(value) ? limits_for(operation, name, expected[name], value)
                                                                   : overridden({}, chosen, value.type());
  }
  found.tensor = judged;
  miss = std::move(found);
}

Operations Evidence::suspects_for(const Operation& operation) const {
  Operations suspects = replay.leading_to(operation, given);
  std::erase_if(suspects, [&](const Operation* each) { return each != &operation && is_constant(*each); });
  return suspects;
}

bool Evidence::is_scant(const Miss& of) const {
  const Operations suspects = suspects_for(*of.operation);
  std::set<const Operation*> rounding;
  for (const Operation* each : suspects) {
    if (layers.may_round(*each)) rounding.insert(&layers.main_of(*each));
  }
  return rounding.size() > 1 && layers.single(suspects) == nullptr && is_easy_to_fit(of.tensor);
}

std::optional<LayerGraph> Evidence::layer_of(const Operations& operations, const std::string& name) const {
  std::optional<LayerGraph> layer = lower_layer(following.context([this](TensorId id) { return source_or_given(id); }),
                                                operations, [&](const std::string& inner) { return inner == name; });
  if (!layer || layer->result_named(name) == kAbsent) return std::nullopt;
  layer->graph.outputs = {layer->result_named(name)};
  return layer;
}

void Evidence::restore(const Operation& operation) {
  for (const Operation* each : replay.leading_to(operation, given)) {
    for (const auto* ids : {&each->inputs, &each->outputs}) {
      for (const TensorId id : *ids) {
        if (id != kOmitted) values[id] = source_or_given(id);
      }
    }
    const auto is_missing = [&](TensorId id) { return id != kOmitted && !values[id]; };
    if (std::ranges::none_of(each->outputs, is_missing)) continue;
    const TensorsByName computed = unwrap(recompute(*each));
    for (const TensorId id : each->outputs) {
      if (is_missing(id)) values[id] = computed.at(replay.name_of(id));
    }
  }
}

Result<TensorsByName> Evidence::recompute(const Operation& operation) {
  return guarded([&] { return following.run_again(operation); }, model.contents().name);
}

}  // namespace qref
