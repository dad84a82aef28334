#include "loaders/webnn/graph_text.h"

#include <cctype>

#include "support/catch.h"
#include "tensor/error.h"

namespace qref::test::webnn {
namespace {

std::string capitalized(std::string word) {
  word[0] = static_cast<char>(std::toupper(word[0]));
  return word;
}

std::string wrapped_list(const std::string& name, const std::vector<std::string>& elements) {
  std::string out = "m_" + name + " {\n";
  for (const std::string& element : elements) out += "values { value { new { " + element + " } } }\n";
  return out + "}\n";
}

std::string id_list(const std::string& name, const Dims& ids) {
  std::vector<std::string> elements;
  for (const Dim id : ids) elements.push_back(text("m_id: {}", id));
  return wrapped_list(name, elements);
}

}  // namespace

std::string wrapped(const std::string& name, const std::string& contents) {
  return " m_" + name + " { new { " + contents + " } } ";
}

std::string list(const std::string& name, const Dims& values) {
  std::string out = " m_" + name + " {";
  for (const Dim value : values) out += text(" values {{ value: {} }}", value);
  return out + " } ";
}

std::string size2d(const std::string& name, Dim height, Dim width) {
  return wrapped(name, text("m_height: {} m_width: {}", height, width));
}

std::string operand_id(const std::string& name, Dim id) { return wrapped(name + "_operand_id", text("m_id: {}", id)); }

std::string operand(const std::string& kind, const Spec& spec, const std::string& name,
                    const Dims& pending_permutation) {
  const std::string descriptor = "m_data_type: MojoLPM_DataType_k" + capitalized(to_string(spec.type)) +
                                 list("shape", spec.shape) + list("pending_permutation", pending_permutation);
  return "m_kind: Operand_Kind_" + kind + (name.empty() ? "" : " m_name: \"" + name + "\"") +
         wrapped("descriptor", descriptor);
}

std::string operation(const std::string& type, const std::string& fields) {
  const std::size_t dot = type.find('.');
  const std::string member = type.substr(0, dot);
  if (dot == std::string::npos) return wrapped(member, fields);
  std::string scope = capitalized(member);  // "arg_min_max" is the struct ArgMinMax.
  for (std::size_t at = scope.find('_'); at != std::string::npos; at = scope.find('_')) {
    scope = scope.substr(0, at).append(capitalized(scope.substr(at + 1)));
  }
  return wrapped(member, text("m_kind: {}_Kind_{} {}", scope, type.substr(dot + 1), fields));
}

std::string action(const std::vector<std::string>& operands, const Dims& inputs, const Dims& outputs,
                   const std::vector<std::string>& operations) {
  return "actions { create_graph { graph_info { new {\n" + wrapped_list("operands", operands) +
         wrapped_list("operations", operations) + id_list("input_operands", inputs) +
         id_list("output_operands", outputs) + "} } } }\n";
}

Result<std::vector<Tensor>> Single::run(ImageLayout layout) const {
  const Dims input_ids = iota(std::ssize(inputs));
  const Dims output_ids = iota(std::ssize(outputs), std::ssize(inputs));
  std::vector<std::string> operands;
  Bindings bindings;
  std::string fields = options;
  for (const Dim id : input_ids) {
    const auto& [field, value] = inputs[id];
    operands.push_back(operand("kInput", spec_of(value), text("x{}", id)));
    bindings[text("x{}", id)] = value;
    if (type != "concat") fields += operand_id(field, id);
  }
  if (type == "concat") fields += " " + id_list("input_operand_ids", input_ids);
  for (const Tensor& value : outputs) {
    operands.push_back(operand("kOutput", spec_of(value), text("y{}", operands.size())));
  }
  const bool has_list = type == "split" || type == "gru" || type == "lstm" || type == "lstm_cell";
  fields += has_list ? " " + id_list("output_operand_ids", output_ids) : operand_id("output", output_ids.at(0));
  return try_model(action(operands, input_ids, output_ids, {operation(type, fields)}), bindings, {},
                   {.webnn_layout = layout});
}

void Single::check(ImageLayout layout) const {
  const auto results = run(layout);
  CAPTURE(type, options, results.status().message());
  REQUIRE(results.ok());
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    CAPTURE(floats_of(results->at(i)), floats_of(outputs[i]));
    CHECK(identical(results->at(i), outputs[i]));
  }
}

}  // namespace qref::test::webnn
