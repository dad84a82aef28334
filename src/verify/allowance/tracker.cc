#include "verify/allowance/tracker.h"

#include <algorithm>
#include <cmath>

#include "api/model_contents.h"
#include "arithmetic/settings.h"
#include "runtime/executor.h"
#include "tensor/elements.h"
#include "tensor/error.h"
#include "tensor/float_format.h"

namespace qref::allowance {
namespace {

using enum ElementType;

// Adds more(value, allowance) to the allowance of each element.
template <class More>
void widen_each(DoubtfulTensor& x, More more) {
  Reals added = widen<double>(x.value);
  const Reals allowance = widen<double>(x.doubt.allowance, x.value.shape());
  for (std::size_t i = 0; i < added.size(); ++i) added[i] = more(added[i], allowance[i]);
  widen_doubt(x, added);
}

// A float's allowance in its own type, so that it can take the float's place. Any other tensor stays.
Tensor in_place_of(const DoubtfulTensor& x) {
  if (!is_real(x.value.type())) return x.value;
  return tensor_of_floats(x.value.type(), x.value.shape(), widen<double>(x.doubt.allowance, x.value.shape()));
}

// The reverse of that.
Tensor allowance_from(const Tensor& stand_in) {
  return is_real(stand_in.type()) ? finite_tensor(stand_in.shape(), widen<double>(stand_in)) : Tensor();
}

Tensors values_of(const DoubtfulTensors& tensors) {
  Tensors values;
  for (const DoubtfulTensor& tensor : tensors) values.push_back(tensor.value);
  return values;
}

}  // namespace

// One operation on one set of inputs.
class Tracker::OperationRun : private Runner {
 public:
  // With `values_only` no doubt is followed.
  OperationRun(Tracker& tracker, const Program& program, const Operation& operation, std::string prefix,
               bool values_only)
      : tracker_(tracker),
        program_(program),
        operation_(operation),
        prefix_(std::move(prefix)),
        values_only_(values_only) {}

  DoubtfulTensors run(const DoubtfulTensors& inputs) && {
    const DoubtfulTensors outputs = operation_.subprograms.empty() || values_only_ ? compute(inputs) : steer(inputs);
    for (std::size_t k = 0; k < outputs.size(); ++k) {
      if (outputs[k].value)
        record(program_.tensors[operation_.outputs[k]].info.name, outputs[k].doubt, prefix_.empty());
    }
    return outputs;
  }

 private:
  struct Lowered {
    Graph graph;
    Lowering::Outcome outcome;
    std::vector<ValueId> inputs;
    DoubtfulTensors values;  // Indexed by ValueId.

    DoubtfulTensors outputs() const {
      DoubtfulTensors all;
      for (const Value output : outcome.outputs) all.push_back(output ? values[output.id()] : DoubtfulTensor());
      return all;
    }
  };

  Lowered lower(const Tensors& inputs) {
    Builder builder(tracker_.limits_);
    builder.begin(&operation_);
    Lowered lowered;
    Values operands;
    for (const Tensor& input : inputs) lowered.inputs.push_back(operands.emplace_back(builder.constant(input)).id());
    const auto keeps = [&](const std::string& name) { return tracker_.is_wanted_(prefix_ + name); };
    lowered.outcome =
        Lowering(builder, program_, operation_, operands, tracker_.arithmetic_.at(operation_.info), this, keeps).run();
    std::vector<ValueId> outputs;
    for (const Value output : lowered.outcome.outputs) {
      if (output) outputs.push_back(output.id());
    }
    lowered.graph = std::move(builder).finish(outputs);
    for (const Graph::Slot& slot : lowered.graph.values) lowered.values.push_back({slot.constant});
    return lowered;
  }

  // That of its first real result, or if it has none the narrowest of its real inputs.
  Precision precision_of(const Lowered& lowered, const DoubtfulTensors& inputs) const {
    ElementType type = undefined;
    for (const ValueId id : lowered.graph.outputs) {
      if (type == undefined && is_real(lowered.graph.values[id].spec.type)) type = lowered.graph.values[id].spec.type;
    }
    if (type == undefined) {
      type = float32;
      for (const DoubtfulTensor& input : inputs) {
        if (is_real(input.value.type()) && bit_width(input.value.type()) < bit_width(type)) type = input.value.type();
      }
    }
    return Precision(type == float32 && tracker_.is_relaxed_ ? float16 : type);
  }

  // Gives the graph's constants their doubts.
  void seed(Lowered& lowered, const DoubtfulTensors& inputs, const Precision& precision) const {
    for (DoubtfulTensor& x : lowered.values) {
      // An operator that ran while it was lowered, as non-maximum suppression does, has left only its results.
      if (lowered.outcome.used_runner && !operation_.uses_variables && is_real(x.value.type()))
        widen_each(x, [&](double value, double) { return 16 * precision.ulp(value); });
      for (const auto& [name, held] : variables_) {
        const DoubtfulTensor& before = (*tracker_.variables_)[name];
        if (x.value && x.value.data() == before.value.data()) x.doubt = before.doubt;
      }
    }
    for (std::size_t k = 0; k < inputs.size(); ++k) {
      if (!inputs[k].value) continue;
      DoubtfulTensor& x = lowered.values[lowered.inputs[k]] = inputs[k];
      if (tracker_.is_relaxed_ && x.value.type() == float32)
        widen_each(x, [](double value, double) { return std::abs(value - round_to(float16, value)); });
    }
  }

  DoubtfulTensors compute(const DoubtfulTensors& inputs) {
    Lowered lowered = lower(values_of(inputs));
    if (values_only_) {
      tracker_.walk_.evaluate(lowered.graph, lowered.values);
    } else {
      const Precision precision = precision_of(lowered, inputs);
      seed(lowered, inputs, precision);
      if (tracker_.walk_.follow(lowered.graph, lowered.values, precision, tracker_.main_operation_))
        add_slack(lowered, precision);
    }
    for (const Lowering::Inner& inner : lowered.outcome.inner) record(inner.name, lowered.values[inner.value.id()].doubt, false);
    for (const auto& [name, held] : variables_) {
      DoubtfulTensor& variable = (*tracker_.variables_)[name];
      if (held.data() == variable.value.data()) continue;
      const auto source = std::find_if(lowered.values.rbegin(), lowered.values.rend(),
                                       [&held = held](const DoubtfulTensor& x) { return identical(x.value, held); });
      variable = {held, source == lowered.values.rend() ? Doubt() : source->doubt};
    }
    return lowered.outputs();
  }

  // Whatever an operation rounds may be a few units in the last place off, and be flushed to 0 if it is subnormal.
  static void add_slack(Lowered& lowered, const Precision& precision) {
    for (const ValueId id : lowered.graph.outputs) {
      if (lowered.values[id].doubt.slack == 0) continue;
      widen_each(lowered.values[id], [&](double value, double allowance) {
        const double flushed = precision.is_subnormal(value) ? std::abs(value) : 0;
        return std::max(flushed, allowance > 0 ? (precision.slack() - 0.5) * precision.ulp(value) : 0);
      });
    }
  }

  // A branch or loop only moves tensors between calls of its subgraphs. So it runs once to learn each call's arguments,
  // and once more with allowances in place of its floats, which then reach each call as the floats did.
  DoubtfulTensors steer(const DoubtfulTensors& inputs) {
    const Variables before = *tracker_.variables_;
    Lowered lowered = lower(values_of(inputs));
    tracker_.walk_.evaluate(lowered.graph, lowered.values);
    *tracker_.variables_ = before;

    Tensors stand_ins;
    for (const DoubtfulTensor& input : inputs) {
      stand_ins.push_back(in_place_of(input));
      note(input.doubt);
    }
    next_call_ = 0;
    Lowered shadow = lower(stand_ins);
    tracker_.walk_.evaluate(shadow.graph, shadow.values);
    DoubtfulTensors outputs = lowered.outputs();
    const DoubtfulTensors allowances = shadow.outputs();
    for (std::size_t k = 0; k < outputs.size(); ++k)
      outputs[k].doubt = {.allowance = allowance_from(allowances[k].value), .lost_tie = lost_tie_, .slack = slack_};
    return outputs;
  }

  // What an allowance alone does not carry through a branch or loop.
  void note(const Doubt& doubt) {
    if (lost_tie_ == nullptr) lost_tie_ = doubt.lost_tie != nullptr ? doubt.lost_tie : doubt.tie;
    slack_ = std::max(slack_, doubt.slack);
  }

  Tensors call(const Program& program, Tensors arguments, Dim iteration) override {
    DoubtfulTensors given;
    if (!next_call_) {
      for (const Tensor& argument : arguments) given.push_back({argument});
      calls_.push_back(std::move(arguments));
      return values_of(run_program(program, given, "", true));
    }
    const Tensors& values = calls_.at((*next_call_)++);
    for (std::size_t k = 0; k < values.size(); ++k) given.push_back({values[k], {allowance_from(arguments[k])}});
    Tensors stand_ins;
    for (const DoubtfulTensor& result : run_program(program, given,
                                                    text("{}operation{}.{}.{}", prefix_, operation_.info.index,
                                                         program.name, iteration < 0 ? "" : text("{}.", iteration)),
                                                    false)) {
      stand_ins.push_back(in_place_of(result));
      note(result.doubt);
    }
    return stand_ins;
  }

  Tensor& variable(const std::string& name) override {
    return variables_.try_emplace(name, (*tracker_.variables_)[name].value).first->second;
  }

  DoubtfulTensors run_program(const Program& source, const DoubtfulTensors& arguments, const std::string& prefix,
                              bool values_only) const {
    const auto program = regrouped({std::shared_ptr<void>(), &source}, tracker_.arithmetic_);
    DoubtfulTensors tensors;
    for (const SourceTensor& tensor : program->tensors) tensors.push_back({tensor.value});
    for (std::size_t k = 0; k < arguments.size(); ++k) {
      tensors[program->inputs[k]] = arguments[k];
      const std::string name = prefix + program->tensors[program->inputs[k]].info.name;
      if (!values_only && tracker_.is_wanted_(name)) tracker_.found_[name] = arguments[k].doubt;
    }
    const auto read = [&](const std::vector<TensorId>& ids) {
      DoubtfulTensors all;
      for (const TensorId id : ids) all.push_back(id == kOmitted ? DoubtfulTensor() : tensors[id]);
      return all;
    };
    for (const Operation& operation : program->operations) {
      const DoubtfulTensors results =
          OperationRun(tracker_, *program, operation, prefix, values_only).run(read(operation.inputs));
      for (std::size_t k = 0; k < results.size(); ++k) {
        if (operation.outputs[k] != kOmitted) tensors[operation.outputs[k]] = results[k];
      }
    }
    return read(program->outputs);
  }

  void record(const std::string& name, const Doubt& doubt, bool always) const {
    if (!values_only_ && (always || tracker_.is_wanted_(prefix_ + name))) tracker_.found_[prefix_ + name] = doubt;
  }

  Tracker& tracker_;
  const Program& program_;
  const Operation& operation_;
  std::string prefix_;
  bool values_only_;
  std::map<std::string, Tensor> variables_;  // Those that it uses, as it leaves them.

  // Of a branch or loop.
  std::vector<Tensors> calls_;
  std::optional<std::size_t> next_call_;  // Empty in the first of its two runs.
  const Operation* lost_tie_ = nullptr;
  int slack_ = 0;
};

Tracker::Tracker(const Model& model, const RunOptions& options, std::function<bool(const std::string&)> is_wanted)
    : limits_(model.contents().options.limits),
      is_relaxed_(model.contents().loaded.is_relaxed),
      arithmetic_(parse_arithmetic(options.arithmetic)),
      is_wanted_(std::move(is_wanted)),
      walk_(options, limits_) {}

Tracker::Doubts Tracker::follow(const Program& program, const Operation& operation, const DoubtfulTensors& inputs,
                                Variables& variables) {
  main_operation_ = &operation;
  variables_ = &variables;
  found_.clear();
  OperationRun(*this, program, operation, "", false).run(inputs);
  return std::move(found_);
}

}  // namespace qref::allowance
