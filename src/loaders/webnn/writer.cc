#include "loaders/webnn/writer.h"

#include <algorithm>

#include "loaders/webnn/operands.h"
#include "tensor/error.h"

namespace qref::webnn {
namespace {

std::string string_text(std::string_view bytes) {
  std::string out = "\"";
  for (const unsigned char byte : bytes) {
    const bool is_plain = byte >= ' ' && byte < 0x7f && byte != '"' && byte != '\\';
    out += is_plain ? std::string(1, static_cast<char>(byte)) : text("\\{:03o}", byte);
  }
  return out + "\"";
}

// Puts MojoLPM's wrappers back around a Field.
class Wrapper {
 public:
  // The field `name`, which holds a `member`.
  std::string field_text(const std::string& name, const Member& member, const Field& field) const {
    if (!field || member.type == "map") return "";
    if (member.is_array) return message_text(name, array_entries(member, field));
    if (member.type == "string") return text("{}: {}", name, string_text(field.word()));
    if (member.type == "bool") return text("{}: {}", name, field.flag());
    const auto found = schema_.find(member.type);
    if (found == schema_.end())
      return std::visit([&](const auto& number) { return text("{}: {}", name, number); }, field.scalar);
    const Definition& definition = found->second;
    if (definition.kind == Definition::enumeration) {
      const bool is_nested = member.type.find('_') != std::string_view::npos;
      return text("{}: {}{}_{}", name, is_nested ? "" : "MojoLPM_", member.type, field.word());
    }
    std::vector<std::string> entries;
    for (const Field& part : field.parts) {
      const Member& inner = *std::ranges::find(definition.members, part.name, &Member::name);
      entries.push_back(field_text(inner.spelling(), inner, part));
    }
    return text("{} {{ {} }}", name, message_text("new", entries));
  }

 private:
  std::vector<std::string> array_entries(const Member& member, const Field& array) const {
    Member element = member;
    element.is_array = false;
    std::vector<std::string> entries;
    for (const Field& part : array.parts) {
      entries.push_back(text("values {{ {} }}", field_text("value", element, part)));
    }
    return entries;
  }

  // On one line if it is short, and otherwise indented.
  static std::string message_text(const std::string& name, const std::vector<std::string>& entries) {
    constexpr std::size_t kLongestLine = 90;
    std::string line;
    std::string lines;
    for (const std::string& entry : entries) {
      if (entry.empty()) continue;
      line += " " + entry;
      lines += "\n  ";
      for (const char c : entry) lines += c == '\n' ? "\n  " : std::string(1, c);
    }
    return line.size() <= kLongestLine ? text("{} {{{} }}", name, line) : text("{} {{{}\n}}", name, lines);
  }

  Schema schema_ = mojom_schema();
};

Field& part_of(Field& whole, std::string_view name) { return *std::ranges::find(whole.parts, name, &Field::name); }

// `field` is an OperandId, or an array of them.
void renumber(Field& field, const Excerpt& excerpt) {
  for (Field& part : field.parts) {
    if (!part.parts.empty()) {
      renumber(part, excerpt);
      continue;
    }
    const auto operand = std::ranges::find(excerpt.operands, part.integer(), &Excerpt::Operand::id);
    part.scalar = Dim{operand - excerpt.operands.begin()};
  }
}

std::set<std::string> input_and_output_names(const Excerpt& excerpt) {
  std::set<std::string> names;
  for (const Excerpt::Operand& operand : excerpt.operands) {
    if (operand.role != Excerpt::Role::constant) names.insert(excerpt.program.tensors[operand.id].info.name);
  }
  return names;
}

}  // namespace

WrittenModel write_excerpt(const Field& graph, const Excerpt& excerpt) {
  WrittenModel written{.file_name = "model.textproto"};
  Field alone{.parts = {{"operands"}, {"input_operands"}, {"output_operands"}, {"operations"}}};
  std::vector<Field>& operands = part_of(alone, "operands").parts;
  const std::set<std::string> taken = input_and_output_names(excerpt);
  for (const auto& [id, role, value] : excerpt.operands) {
    const Dim number = std::ssize(operands);
    Field& operand = operands.emplace_back(graph["operands"].parts[id]);
    const std::string name =
        role == Excerpt::Role::constant ? generated_name(true, number, taken) : excerpt.program.tensors[id].info.name;
    (role == Excerpt::Role::output ? written.outputs : written.inputs).push_back({name, value});
    if (role == Excerpt::Role::constant) continue;
    part_of(operand, "kind").scalar = role == Excerpt::Role::input ? "kInput" : "kOutput";
    part_of(operand, "name") = {.name = "name", .scalar = name};
    Field& list = part_of(alone, role == Excerpt::Role::input ? "input_operands" : "output_operands");
    list.parts.push_back({.parts = {{.name = "id", .scalar = number}}});
  }
  Field operation = graph["operations"].parts[excerpt.operations[0]->info.index];
  for (Field& field : operation.parts[0].parts) {
    if (field.role != Role::none) renumber(field, excerpt);
  }
  part_of(alone, "operations").parts.push_back(std::move(operation));

  const std::string info = Wrapper().field_text("graph_info", {.name = "graph_info", .type = "GraphInfo"}, alone);
  written.bytes = text("seed_for_input_data: 1\nactions {{ create_graph {{ {} }} }}\n", info);
  return written;
}

}  // namespace qref::webnn
