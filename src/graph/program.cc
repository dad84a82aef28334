#include "graph/program.h"

#include <algorithm>
#include <queue>

#include "tensor/error.h"

namespace qref {
namespace {

// For a tensor that no operation writes, these stand where its writer's position in Program::operations would.
constexpr Dim kNoWriter = -1;
constexpr Dim kGiven = -2;

Dims find_writers(const Program& program) {
  Dims writers(program.tensors.size(), kNoWriter);
  for (const TensorId id : program.inputs) {
    const SourceTensor& input = program.tensors[id];
    at_place(input.place, [&] { require(writers[id] != kGiven, "input \"{}\" is listed twice", input.info.name); });
    writers[id] = kGiven;
  }
  for (std::size_t id = 0; id < writers.size(); ++id) {
    if (program.tensors[id].value) writers[id] = kGiven;
  }
  for (Dim position = 0; position < std::ssize(program.operations); ++position) {
    const Operation& operation = program.operations[position];
    within(operation.info, [&] {
      for (const TensorId id : operation.outputs) {
        if (id == kOmitted) continue;
        const std::string& name = program.tensors[id].info.name;
        require(writers[id] != kGiven, "it writes \"{}\", which is an input or a constant", name);
        if (writers[id] != kNoWriter) {
          invalid("it writes \"{}\", which operation {} writes too", name, program.operations[writers[id]].info.index);
        }
        writers[id] = position;
      }
    });
  }
  return writers;
}

// Kahn's algorithm, always taking the earliest operation that is ready.
void sort_operations(Program& program, const Dims& writers) {
  const Dim count = std::ssize(program.operations);
  std::vector<Dims> readers(count);
  Dims waiting(count);
  std::priority_queue<Dim, Dims, std::greater<>> ready;
  for (Dim position = 0; position < count; ++position) {
    for (const TensorId id : program.operations[position].inputs) {
      if (id == kOmitted || writers[id] == kGiven) continue;
      readers[writers[id]].push_back(position);
      ++waiting[position];
    }
    if (waiting[position] == 0) ready.push(position);
  }
  std::vector<Operation> sorted;
  while (!ready.empty()) {
    const Dim position = ready.top();
    ready.pop();
    sorted.push_back(std::move(program.operations[position]));
    for (const Dim reader : readers[position]) {
      if (--waiting[reader] == 0) ready.push(reader);
    }
  }
  for (Dim position = 0; position < count; ++position) {
    if (waiting[position] == 0) continue;
    within(program.operations[position].info, [] { invalid("its inputs depend on a cycle of operations"); });
  }
  program.operations = std::move(sorted);
}

}  // namespace

TensorId Operation::first_output() const {
  const auto first = std::ranges::find_if(outputs, [](TensorId id) { return id != kOmitted; });
  return first == outputs.end() ? kOmitted : *first;
}

std::string subgraph_path(const std::string& path, const Operation& caller, const Program& subprogram,
                          std::int64_t iteration) {
  return text("{}operation{}.{}.{}", path, caller.info.index, subprogram.name,
              iteration < 0 ? "" : text("{}.", iteration));
}

void check_dataflow(Program& program, OperationOrder order) {
  const Dims writers = find_writers(program);
  for (Dim position = 0; position < std::ssize(program.operations); ++position) {
    within(program.operations[position].info, [&] {
      for (const TensorId id : program.operations[position].inputs) {
        if (id == kOmitted) continue;
        const std::string& name = program.tensors[id].info.name;
        require(writers[id] != kNoWriter, "it reads \"{}\", which is no input or constant and is never written", name);
        require(order == OperationOrder::any || writers[id] < position,
                "it reads \"{}\" before that is written: operations must be in dependency order", name);
      }
    });
  }
  for (const TensorId id : program.outputs) {
    const SourceTensor& output = program.tensors[id];
    at_place(output.place,
             [&] { require(writers[id] != kNoWriter, "output \"{}\" is never written", output.info.name); });
  }
  if (order == OperationOrder::any) sort_operations(program, writers);
}

}  // namespace qref
