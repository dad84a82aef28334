#include "loaders/webnn/operands.h"

#include <algorithm>
#include <limits>
#include <set>

#include "loaders/webnn/data_stream.h"
#include "tensor/elements.h"
#include "tensor/error.h"
#include "tensor/words.h"

namespace qref::webnn {
namespace {

constexpr Dim kMaxRank = 8;
constexpr Dim kMaxExtent = std::numeric_limits<std::int32_t>::max();

bool is_kind(const Field& operand, std::string_view kind) { return operand["kind"].word() == kind; }

Spec declared_spec(const Field& operand) {
  const std::string type = lower_case(operand["descriptor"]["data_type"].word().substr(1));  // "kFloat32" is float32.
  return {element_type_named(type), operand["descriptor"]["shape"].integers()};
}

void check_descriptor(const Field& operand, TensorId id) {
  const auto [type, shape] = declared_spec(operand);
  require(std::ssize(shape) <= kMaxRank, "operand {} has rank {}, expected at most {}", id, shape.size(), kMaxRank);
  require(std::ranges::all_of(shape, [](Dim extent) { return extent >= 1 && extent <= kMaxExtent; }),
          "operand {} has shape {}, expected every dimension in 1..{}", id, shape, kMaxExtent);
  const Dims permutation = operand["descriptor"]["pending_permutation"].integers();
  if (permutation.empty()) return;
  require(bit_width(type) >= 8, "operand {} has a pending permutation, which its type, {}, does not allow", id, type);
  require(std::ranges::is_permutation(permutation, iota(std::ssize(shape))),
          "operand {} has the pending permutation {}, expected each of its {} axes once", id, permutation,
          shape.size());
}

SourceTensor declare(const Field& operand) {
  const auto [type, shape] = declared_spec(operand);
  Shape stored = shape;
  const Dims permutation = pending_permutation(operand);
  for (std::size_t axis = 0; axis < permutation.size(); ++axis) stored[permutation[axis]] = shape[axis];
  return {
      .info = {.name = operand["name"] ? operand["name"].word() : "",
               .type = type,
               .shape = stored,
               .has_default = !is_kind(operand, "kOutput")},
      .place = operand.place,
      .replaceable = is_kind(operand, "kConstant"),
  };
}

Dims operand_ids(const Field& array) {
  Dims ids;
  for (const Field& element : array.parts) ids.push_back(element["id"].integer());
  return ids;
}

void check_list(const Field& list, const std::vector<TensorId>& ids) {
  const Dims expected(ids.begin(), ids.end());
  at_place(list.place, [&] {
    require(operand_ids(list) == expected, "m_{} is {}, expected {}: every such operand, in ascending order", list.name,
            operand_ids(list), expected);
  });
}

// The operands that the harness fills, in its order. The graph need not be valid.
Dims filled_operands(const Field& graph) {
  const std::vector<Field>& operands = graph["operands"].parts;
  Dims ids;
  for (Dim id = 0; id < std::ssize(operands); ++id) {
    if (is_kind(operands[id], "kConstant")) ids.push_back(id);
  }
  for (const Dim id : operand_ids(graph["input_operands"])) {
    if (id < std::ssize(operands)) ids.push_back(id);
  }
  return ids;
}

Dim draws_of(const Field& graph) {
  const std::vector<Field>& operands = graph["operands"].parts;
  Dims draws(operands.size(), -1);  // Worked out once, however often an operand is listed.
  Dim total = 0;
  for (const Dim id : filled_operands(graph)) {
    at_place(operands[id].place, [&] {
      if (draws[id] < 0) {
        const Spec spec = declared_spec(operands[id]);
        draws[id] = DataStream::draws_for(packed_size(spec.type, spec.shape));
      }
      total = checked_add(total, draws[id]);
    });
  }
  return total;
}

}  // namespace

Dims pending_permutation(const Field& operand) {
  return is_kind(operand, "kConstant") ? operand["descriptor"]["pending_permutation"].integers() : Dims{};
}

std::string generated_name(bool is_constant, Dim id, const std::set<std::string>& taken) {
  std::string name = text("{}{}", is_constant ? "constant" : "operand", id);
  while (taken.contains(name)) name += '_';
  return name;
}

void declare_operands(const Field& graph, Program& program) {
  std::set<std::string> input_names;
  std::set<std::string> output_names;
  for (const Field& operand : graph["operands"].parts) {
    const auto id = static_cast<TensorId>(program.tensors.size());
    at_place(operand.place, [&] {
      check_descriptor(operand, id);
      const std::string& name = program.tensors.emplace_back(declare(operand)).info.name;
      if (is_kind(operand, "kConstant")) {
        require(!operand["name"], "operand {} is a constant named \"{}\", expected no name", id, name);
      } else if (const bool is_input = is_kind(operand, "kInput"); is_input || operand["name"]) {
        const char* role = is_input ? "input" : "output";
        require(!name.empty(), "operand {} is an {} with no name or an empty one, expected a name", id, role);
        require((is_input ? input_names : output_names).insert(name).second,
                "operand {} is a second {} named \"{}\", expected a name of its own", id, role, name);
        (is_input ? program.inputs : program.outputs).push_back(id);
      }
    });
  }
  check_list(graph["input_operands"], program.inputs);
  check_list(graph["output_operands"], program.outputs);

  std::set<std::string> taken = std::move(input_names);
  taken.merge(output_names);
  for (Dim id = 0; id < std::ssize(program.tensors); ++id) {
    SourceTensor& tensor = program.tensors[id];
    if (tensor.info.name.empty()) tensor.info.name = generated_name(tensor.replaceable, id, taken);
  }
}

void generate_data(const Testcase& testcase, Dim index, const Limits& limits, Program& program) {
  const Dims filled = filled_operands(testcase.graphs[index]);
  Dim total_bytes = 0;
  for (const Dim id : filled) {
    at_place(program.tensors[id].place, [&] {
      const Spec spec = declared_spec(testcase.graphs[index]["operands"].parts[id]);
      check_limits(spec, limits);
      total_bytes = checked_add(total_bytes, element_count(spec.shape) * static_cast<Dim>(element_size(spec.type)));
    });
  }
  if (total_bytes > limits.memory_bytes) {
    past_limit(Limit::memory_bytes, "the inputs and constants take {} bytes, more than the limit of {}", total_bytes,
               limits.memory_bytes);
  }

  Dim earlier_draws = 0;
  for (Dim i = 0; i < index; ++i) earlier_draws = checked_add(earlier_draws, draws_of(testcase.graphs[i]));
  DataStream stream(testcase.seed);
  stream.skip(earlier_draws);
  for (const Dim id : filled) {
    SourceTensor& tensor = program.tensors[id];
    const Shape shape = tensor.info.shape.value_or(Shape{});
    tensor.value = unpack(tensor.info.type, shape, stream.fill(packed_size(tensor.info.type, shape)));
  }
}

}  // namespace qref::webnn
