#include "graph/check.h"

#include <map>
#include <optional>
#include <set>

#include "graph/lowering.h"
#include "graph/work.h"
#include "tensor/error.h"
#include "tensor/nesting.h"

namespace qref {
namespace {

constexpr Dim kMostRefusals = 3;

class Checker {
 public:
  explicit Checker(const Limits& limits) : limits_(limits), budget_(limits.work) {}

  void check(const Program& program) {
    if (!seen_.insert(&program).second) return;
    check_nesting("subgraphs", ++depth_, limits_);
    Builder builder(limits_, &budget_);
    Values values(program.tensors.size());  // Absent where the type or shape is not known before a run.
    for (const TensorId id : program.inputs) values[id] = as_declared(builder, program.tensors[id]);
    std::vector<bool> is_input(program.tensors.size());
    for (const TensorId id : program.inputs) is_input[id] = true;
    for (std::size_t id = 0; id < values.size(); ++id) {
      if (!is_input[id]) values[id] = builder.constant(program.tensors[id].value);
    }
    for (const Operation& operation : program.operations) {
      if (!operation.lower) note_unsupported(operation.info);
      if (!operation.lower || !try_lowering(builder, program, operation, values)) {
        for (const TensorId id : operation.outputs) {
          if (id != kOmitted) values[id] = as_declared(builder, program.tensors[id]);
        }
      }
      for (const auto& subprogram : operation.subprograms) within(operation.info, [&] { check(*subprogram); });
    }
    --depth_;
  }

  std::vector<DerivedConstant> finish() && {
    if (!first_unsupported_) return std::move(derived_);
    if (!others_.empty()) first_unsupported_->reason += text("; nor are these supported: {}", others_);
    throw Error{*first_unsupported_};
  }

 private:
  static Value as_declared(Builder& builder, const SourceTensor& tensor) {
    const TensorInfo& info = tensor.info;
    if (info.type == ElementType::undefined || !is_fully_known(info.shape)) return {};
    return at_place(tensor.place, [&] { return builder.input({info.type, *info.shape}); });
  }

  // Later operations can read only the types and shapes of results that vary, so the nodes behind them need not be
  // kept.
  static Values without_nodes(Builder& builder, Values outputs) {
    std::vector<Spec> specs;
    for (const Value output : outputs) {
      if (output && builder.is_constant(output)) return outputs;
      specs.push_back(output ? output.spec() : Spec{});
    }
    builder.abandon();
    for (std::size_t k = 0; k < specs.size(); ++k) outputs[k] = specs[k] ? builder.input(specs[k]) : Value();
    return outputs;
  }

  // `reason` is empty for an operator that has no lowering at all.
  void note_unsupported(const OperationInfo& info, const std::string& reason = {}, Limit limit = Limit::none) {
    if (++refusals_[info.type] > 1) return;
    if (first_unsupported_) {
      others_.push_back(reason.empty() ? info.type : text("{} ({})", info.type, reason));
    } else {
      const std::string said = reason.empty() ? text("the operator {} is not supported", info.type) : reason;
      first_unsupported_ = {Verdict::unsupported, said, {}, info.place, info, limit};
    }
  }

  bool try_lowering(Builder& builder, const Program& program, const Operation& operation, Values& values) {
    // The model is refused already, and each further try could cost as much as the limits allow.
    const auto refused = refusals_.find(operation.info.type);
    if (refused != refusals_.end() && refused->second >= kMostRefusals) return false;
    Values inputs;
    for (const TensorId id : operation.inputs) {
      if (id != kOmitted && !values[id]) return false;
      inputs.push_back(id == kOmitted ? Value() : values[id]);
    }
    builder.begin(&operation);
    try {
      const Lowering::Outcome outcome = Lowering(builder, program, operation, inputs, {}, nullptr).run();
      if (depth_ == 1) note_derived(builder, operation, outcome.inner);
      const Values outputs = without_nodes(builder, outcome.outputs);
      for (std::size_t k = 0; k < operation.outputs.size(); ++k) {
        if (operation.outputs[k] != kOmitted) values[operation.outputs[k]] = outputs[k];
      }
      return true;
    } catch (const NotKnownYet&) {
      // A run will check it.
    } catch (const Error& error) {
      const Verdict verdict = error.status.verdict;
      if (verdict == Verdict::unsupported) {
        note_unsupported(operation.info, error.status.reason, error.status.limit);
      } else if (verdict != Verdict::unpredictable || depth_ == 1) {  // A subprogram may never be called.
        throw;
      }
    }
    builder.abandon();
    return false;
  }

  void note_derived(Builder& builder, const Operation& operation, const std::vector<Lowering::Inner>& inner) {
    for (const auto& [name, value] : inner) {
      if (builder.is_constant(value) && (name.ends_with("multiplier") || name.ends_with("shift"))) {
        derived_.push_back({operation.info.index, name, builder.known(value)});
      }
    }
  }

  const Limits& limits_;
  WorkBudget budget_;
  Dim depth_ = 0;
  std::set<const Program*> seen_;
  std::optional<Status> first_unsupported_;
  std::map<std::string, Dim> refusals_;  // By operator.
  std::vector<std::string> others_;
  std::vector<DerivedConstant> derived_;
};

}  // namespace

std::vector<DerivedConstant> check_program(const Program& program, const Limits& limits) {
  Checker checker(limits);
  checker.check(program);
  return std::move(checker).finish();
}

}  // namespace qref
