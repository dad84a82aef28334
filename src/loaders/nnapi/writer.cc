#include "loaders/nnapi/writer.h"

#include <algorithm>
#include <map>

#include "loaders/nnapi/codes.h"
#include "loaders/nnapi/seeded_bytes.h"
#include "tensor/elements.h"
#include "tensor/error.h"

namespace qref::nnapi {
namespace {

bool is_constant(const Operand& operand) {
  return operand.lifetime == Lifetime::CONSTANT_COPY || operand.lifetime == Lifetime::CONSTANT_REFERENCE;
}

// The text form has two ways to give data: four bytes as they are, and a seed. A single byte is given by
// searching for a seed that yields it.
std::optional<std::string> spelling_of_data(const Operand& operand) {
  const std::vector<std::uint8_t>& data = operand.data;
  if (data.size() == 4) {
    return text("scalar: {}", data[0] | data[1] << 8 | data[2] << 16 | static_cast<std::uint32_t>(data[3]) << 24);
  }
  if (operand.seed) return text("random_seed: {}", *operand.seed);
  constexpr std::uint32_t kSeedsTried = 1 << 16;
  for (std::uint32_t seed = 1; data.size() == 1 && seed < kSeedsTried; ++seed) {
    if (seeded_bytes(seed, 1) == data) return text("random_seed: {}", seed);
  }
  return std::nullopt;
}

template <class T>
std::string list_text(const char* name, const char* entry, const std::vector<T>& values) {
  std::string out = text("{} {{", name);
  for (const T value : values) out += text(" {}: {}", entry, value);
  return out + " }";
}

// Nine digits give a float32 back even through a parser that reads a binary64 first.
std::string float_text(float value) { return text("{:.9g}", value); }

std::string operand_text(const Operand& operand) {
  if (operand.type == OperandType::SUBGRAPH) {
    return text("type: SUBGRAPH_OPERAND lifetime: SUBGRAPH_LIFETIME data {{ scalar: {} }}", operand.subgraph);
  }
  std::string out = text("type: {} lifetime: {}", name_of(operand.type), name_of(operand.lifetime));
  if (!operand.dimensions.empty()) out += list_text(" dimensions", "dimension", operand.dimensions);
  if (operand.scale != 0) out += text(" scale: {} zero_point: {}", float_text(operand.scale), operand.zero_point);
  if (facts(operand.type).kind == TypeFacts::per_channel) {
    out += " channel_quant { scales {";
    for (const float scale : operand.channel_scales) out += " scale: " + float_text(scale);
    out += text(" }} channel_dim: {} }}", operand.channel_dim);
  }
  if (!is_constant(operand)) return out;
  const std::optional<std::string> data = spelling_of_data(operand);
  if (!data)
    unsupported("a subgraph has a constant of {} bytes, which the text form cannot spell", operand.data.size());
  return text("{} data {{ {} }}", out, data.value_or(""));
}

std::string subgraph_text(const char* name, const Subgraph& subgraph, const std::string& margin) {
  std::string out;
  const auto line = [&](const std::string& words) { out += margin + words + "\n"; };
  line(text("{} {{", name));
  line("  operands {");
  for (const Operand& operand : subgraph.operands) line(text("    operand {{ {} }}", operand_text(operand)));
  line("  }");
  line("  operations {");
  for (const Operation& operation : subgraph.operations) {
    line(text("    operation {{ type: {} {} {} }}", name_of(operation.type),
              list_text("inputs", "index", operation.inputs), list_text("outputs", "index", operation.outputs)));
  }
  line("  }");
  line(list_text("  input_indexes", "index", subgraph.input_indexes));
  line(list_text("  output_indexes", "index", subgraph.output_indexes));
  line("}");
  return out;
}

// Copies the subgraphs that `model.main` reaches from `all`, and numbers them anew.
void take_subgraphs(const std::vector<Subgraph>& all, Model& model) {
  std::map<std::uint32_t, std::uint32_t> numbers;
  model.referenced.reserve(all.size());  // So that none moves while its operands are walked.
  for (std::size_t k = 0; k <= model.referenced.size(); ++k) {
    for (Operand& operand : (k == 0 ? model.main : model.referenced[k - 1]).operands) {
      if (operand.type != OperandType::SUBGRAPH) continue;
      const auto [number, is_new] = numbers.emplace(operand.subgraph, model.referenced.size());
      if (is_new) model.referenced.push_back(all[operand.subgraph]);
      operand.subgraph = number->second;
    }
  }
}

// Makes the operand an input, output or constant of the new subgraph, to which it is about to be added.
void cast_operand(const Excerpt::Operand& part, Operand& operand, Subgraph& subgraph, WrittenModel& written) {
  const Tensor& value = part.value;
  if (value) operand.dimensions.assign(value.shape().begin(), value.shape().end());
  if (part.role == Excerpt::Role::constant) {
    const std::string bytes = pack(value);
    operand.data.assign(bytes.begin(), bytes.end());
    if (spelling_of_data(operand)) return;
  }
  const bool is_output = part.role == Excerpt::Role::output;
  operand.lifetime = is_output ? Lifetime::SUBGRAPH_OUTPUT : value ? Lifetime::SUBGRAPH_INPUT : Lifetime::NO_VALUE;
  if (operand.lifetime == Lifetime::NO_VALUE) return;
  std::vector<NamedTensor>& named = is_output ? written.outputs : written.inputs;
  named.push_back({text("{}{}", is_output ? "output" : "input", named.size()), value});
  (is_output ? subgraph.output_indexes : subgraph.input_indexes).push_back(subgraph.operands.size());
}

}  // namespace

std::string write_text(const Model& model) {
  std::string out = "model {\n" + subgraph_text("main", model.main, "  ");
  if (!model.referenced.empty()) {
    out += "  referenced {\n";
    for (const Subgraph& subgraph : model.referenced) out += subgraph_text("subgraph", subgraph, "    ");
    out += "  }\n";
  }
  out += model.is_relaxed ? "  is_relaxed: true\n}\n" : "}\n";
  return out;
}

WrittenModel write_excerpt(const Model& model, const Excerpt& excerpt) {
  WrittenModel written{.file_name = "model.textproto"};
  Model alone{.is_relaxed = model.is_relaxed};
  Operation& operation = alone.main.operations.emplace_back(model.main.operations[excerpt.operations[0]->info.index]);
  std::map<std::uint32_t, std::uint32_t> numbers;
  for (std::vector<std::uint32_t>* indexes : {&operation.inputs, &operation.outputs}) {
    for (std::uint32_t& index : *indexes) {
      const auto [number, is_new] = numbers.emplace(index, alone.main.operands.size());
      if (is_new) {
        Operand operand = model.main.operands[index];
        const auto part = std::ranges::find(excerpt.operands, static_cast<TensorId>(index), &Excerpt::Operand::id);
        if (part != excerpt.operands.end()) cast_operand(*part, operand, alone.main, written);
        alone.main.operands.push_back(std::move(operand));
      }
      index = number->second;
    }
  }
  take_subgraphs(model.referenced, alone);

  written.bytes = write_text(alone);
  return written;
}

}  // namespace qref::nnapi
