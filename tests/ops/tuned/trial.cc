#include "trial.h"

#include <cmath>
#include <cstring>
#include <map>

#include "ops/tuned/target.h"
#include "runtime/machine.h"
#include "support/catch.h"

namespace qref::test {
namespace {

struct Outcome {
  Result<std::vector<Tensor>> outputs;
  std::string steps;
};

// The threads serve every trial: starting them is slow under a sanitizer, and qemu-user 7 loses 280 KB with each.
// The memory is new, so that an element that a twin leaves out cannot be right from an earlier run.
Machine& machine_with(int threads) {
  static std::map<int, Machine> machines;
  Machine& machine = machines.try_emplace(threads, RunOptions{.threads = threads}, Limits{}).first->second;
  machine.pool() = BufferPool(Limits{}.memory_bytes);
  return machine;
}

Outcome run(const Graph& graph, const std::vector<Tensor>& inputs, const tuned::Target* target, int threads) {
  const Plan plan = make_plan(graph, target, {});
  Machine& machine = machine_with(threads);
  if (target != nullptr) {  // A run on other values must leave nothing behind.
    std::vector<Tensor> others;
    for (const Tensor& input : inputs) {
      others.push_back(cloned(input));
      if (input.size() > 0) std::memset(writable(others.back()), 1, input.byte_size());
    }
    (void)guarded([&] { machine.run(plan, others, {}); });
  }
  std::string steps;
  const auto note = [&](const Step& step, bool by_twin) {
    if (by_twin) steps += step.twin.name + " ";
    for (std::size_t k = 0; k < step.nodes.size() && !by_twin; ++k) {
      steps.append("(").append(step.nodes[k].op.traits().name).append(") ");
    }
  };
  auto outputs = guarded([&] { return machine.run(plan, inputs, note); });
  return {std::move(outputs), steps.substr(0, steps.size() - 1)};
}

}  // namespace

// Unsigned, as the range may be wider than a Dim.
Dim Trial::between(Dim low, Dim high) {
  const auto from = static_cast<std::uint64_t>(low);
  const std::uint64_t count = static_cast<std::uint64_t>(high) - from + 1;  // 0 for all 2^64.
  return static_cast<Dim>(from + (count == 0 ? random_() : random_() % count));
}

Tensor Trial::some_integers(ElementType type, const Shape& shape, Dim low, Dim high) {
  Dims values(element_count(shape));
  for (Dim& value : values) value = !one_in(8) ? between(low, high) : one_in(2) ? low : high;
  return integers(type, shape, values);
}

Tensor Trial::some_integers(ElementType type, const Shape& shape) {
  return some_integers(type, shape, lowest(type), highest(type));
}

Tensor Trial::some_floats(ElementType type, const Shape& shape, double reach, bool special) {
  std::vector<double> values(element_count(shape));
  for (double& value : values) {
    value = static_cast<double>(between(-(Dim{1} << 52), Dim{1} << 52)) * 0x1p-52 * reach;
    if (special && one_in(24)) value = pick<double>({0.0, -0.0, INFINITY, -INFINITY, NAN, 0x3p-149, -0x1p-149, 3e38});
  }
  return floats(type, shape, values);
}

Value Trial::input(const Tensor& tensor) {
  inputs_.push_back(tensor);
  return builder_.input(spec_of(tensor));
}

std::string Trial::compare(const Values& outputs) {
  std::vector<ValueId> ids;
  for (const Value output : outputs) ids.push_back(output.id());
  const Graph graph = std::move(builder_).finish(ids);
  const Outcome plain = run(graph, inputs_, nullptr, 1);

  std::vector<const tuned::Target*> targets;
  if (const tuned::Target* emulated = tuned::emulated_vnni_target()) targets.push_back(emulated);
  for (const std::string& name : tuned::target_names()) targets.push_back(tuned::find_target(name));
  std::set<std::string> steps;
  for (const tuned::Target* target : targets) {
    for (const int threads : {1, 3}) {
      const Outcome outcome = run(graph, inputs_, target, threads);
      CAPTURE(target->name, threads, outcome.steps);
      REQUIRE(outcome.outputs.status().message() == plain.outputs.status().message());
      for (std::size_t k = 0; plain.outputs.ok() && k < ids.size(); ++k) {
        CAPTURE(k);
        REQUIRE(identical((*outcome.outputs)[k], (*plain.outputs)[k]));
      }
      steps.insert(outcome.steps);
    }
  }
  REQUIRE(steps.size() == 1);
  return plain.outputs.ok() ? *steps.begin() : to_string(plain.outputs.status().verdict);
}

std::multiset<std::string> trials(int count, const std::function<Values(Trial&)>& build) {
  std::multiset<std::string> outcomes;
  for (int seed = 0; seed < count; ++seed) {
    CAPTURE(seed);
    Trial trial(seed);
    Values outputs;
    const Status built = status_of([&] { outputs = build(trial); });
    CAPTURE(built.message());
    REQUIRE(built.ok());
    outcomes.insert(trial.compare(outputs));
  }
  return outcomes;
}

}  // namespace qref::test
