#include "runtime/machine.h"

#include "graph/program.h"
#include "ops/movement.h"
#include "runtime/workers.h"
#include "tensor/elements.h"
#include "tensor/error.h"

namespace qref {
namespace {

constexpr int kMostThreads = 256;

const tuned::Target* choose_target(const std::string& kernels) {
  if (kernels == "plain") return nullptr;
  std::vector<std::string> names = tuned::target_names();
  if (kernels == "tuned") return names.empty() ? nullptr : tuned::find_target(names[0]);
  if (const tuned::Target* target = tuned::find_target(kernels)) return target;
  names.insert(names.begin(), {"plain", "tuned"});
  usage_error("there are no \"{}\" kernels on this host, expected one of: {}", kernels, names);
}

int checked_threads(int threads) {
  if (threads < 1 || threads > kMostThreads)
    usage_error("{} threads were asked for, expected 1 to {}", threads, kMostThreads);
  return threads;
}

// The values of one run of a plan.
class Frame {
 public:
  Frame(const Plan& plan, BufferPool& pool) : plan_(plan), pool_(pool), live_(plan.values.size()) {}

  std::vector<Tensor> read(const std::vector<ValueId>& ids) const {
    std::vector<Tensor> tensors(ids.size());
    for (std::size_t k = 0; k < ids.size(); ++k) {
      if (ids[k] != kAbsent) tensors[k] = live_[ids[k]] ? live_[ids[k]] : plan_.values[ids[k]].constant;
    }
    return tensors;
  }

  void write(const std::vector<ValueId>& ids, std::vector<Tensor> tensors) {
    for (std::size_t k = 0; k < ids.size(); ++k) live_[ids[k]] = std::move(tensors[k]);
  }

  void release(const std::vector<ValueId>& ids) {
    for (const ValueId id : ids) live_[id] = {};
  }

  bool run_twin(const Step& step, tuned::Workers& workers) {
    std::vector<Tensor> results = allocate(step.outputs);
    if (!step.twin.run(read(step.inputs), results, workers)) return false;
    write(step.outputs, std::move(results));
    return true;
  }

  void run_plain(const Node& node) {
    const std::vector<Tensor> operands = read(node.inputs);
    if (const auto* reshape = node.op.as<ops::Reshape>())
      return write(node.outputs, {reshaped(operands[0], reshape->shape)});
    std::vector<Tensor> results = allocate(node.outputs);
    node.op.run(operands, results);
    write(node.outputs, std::move(results));
  }

 private:
  std::vector<Tensor> allocate(const std::vector<ValueId>& ids) {
    std::vector<Tensor> tensors;
    tensors.reserve(ids.size());
    for (const ValueId id : ids) tensors.push_back(pool_.allocate(plan_.values[id].spec));
    return tensors;
  }

  const Plan& plan_;
  BufferPool& pool_;
  std::vector<Tensor> live_;
};

template <class Work>
void on_behalf_of(const Node& node, Work&& work) {
  return node.source == nullptr ? work() : within(node.source->info, work);
}

}  // namespace

Machine::Machine(const RunOptions& options, const Limits& limits)
    : target_(choose_target(options.kernels)),
      pool_(limits.memory_bytes),
      workers_(make_workers(checked_threads(options.threads))) {}

std::vector<Tensor> Machine::run(const Plan& plan, std::vector<Tensor> inputs, const Observer& observer) {
  Frame frame(plan, pool_);
  frame.write(plan.inputs, std::move(inputs));
  for (const Step& step : plan.steps) {
    bool by_twin = false;
    if (step.twin.run) on_behalf_of(step.nodes.front(), [&] { by_twin = frame.run_twin(step, *workers_); });
    if (!by_twin) {
      for (const Node& node : step.nodes) on_behalf_of(node, [&] { frame.run_plain(node); });
    }
    frame.release(step.last_uses);
    if (observer) observer(step, by_twin);
  }
  return frame.read(plan.outputs);
}

}  // namespace qref
