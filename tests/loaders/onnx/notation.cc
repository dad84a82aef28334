#include "notation.h"

#include <algorithm>
#include <cmath>

#include "support/catch.h"
#include "tensor/error.h"
#include "tensor/words.h"

namespace qref::test::onnx_notation {
namespace {

std::pair<std::string_view, std::string_view> cut(std::string_view words, std::string_view separator) {
  const std::size_t at = words.find(separator);
  if (at == std::string_view::npos) return {words, {}};
  return {words.substr(0, at), words.substr(at + separator.size())};
}

std::string_view first_word(std::string_view words) { return split_words(words, ' ').at(0); }

bool is_number(std::string_view word) { return word.find_first_not_of("-.0123456789") == std::string_view::npos; }

ElementType type_of(std::string_view notation) {
  std::string name(cut(first_word(notation), "[").first);
  if (is_number(name.substr(1, 1))) name.replace(0, 1, name[0] == 'f' ? "float" : name[0] == 'i' ? "int" : "uint");
  return element_type_named(name);
}

// Its number in TensorProto.DataType.
Dim type_number(std::string_view notation) {
  const std::vector<std::string_view> names = split_words(
      "float32 uint8 int8 uint16 int16 int32 int64 string bool float16 float64 uint32 uint64 complex64 complex128 "
      "bfloat16 float8e4m3fn float8e4m3fnuz float8e5m2 float8e5m2fnuz uint4 int4 float4e2m1 float8e8m0 uint2 int2 "
      "float6e2m3 float6e3m2",
      ' ');
  return std::ranges::find(names, std::string_view(to_string(type_of(notation)))) - names.begin() + 1;
}

std::vector<std::string_view> bracketed(std::string_view notation) {
  return split_words(cut(cut(notation, "[").second, "]").first, ',');
}

std::string attribute(std::string_view notation) {
  const auto [name, value] = cut(notation, "=");
  if (value.starts_with("['")) return text(" attribute {{ name: '{}' type: STRINGS strings: {} }}", name, value);
  const bool real = value.find('.') != std::string_view::npos;
  const std::string field = value.starts_with('[') ? (real ? "type: FLOATS floats" : "type: INTS ints")
                            : is_number(value)     ? (real ? "type: FLOAT f" : "type: INT i")
                                                   : "type: STRING s";
  const std::string_view quote = field.ends_with(" s") ? "'" : "";
  return text(" attribute {{ name: '{}' {}: {}{}{} }}", name, field, quote, value, quote);
}

std::string names(std::string_view field, std::string_view list) {
  std::string fields;
  for (const std::string_view name : split_words(list, ' '))
    fields += text(" {}: '{}'", field, name == "_" ? "" : name);
  return fields;
}

std::string declaration(std::string_view field, std::string_view name, std::string_view notation) {
  if (notation.empty()) return text("{} {{ name: '{}' }}\n", field, name);
  std::string shape;
  for (const std::string_view extent : bracketed(notation)) {
    shape += is_number(extent) ? text(" dim {{ dim_value: {} }}", extent) : text(" dim {{ dim_param: '{}' }}", extent);
  }
  if (notation.find('[') != std::string_view::npos) shape = " shape {" + shape + " }";
  return text("{} {{ name: '{}' type {{ tensor_type {{ elem_type: {}{} }} }} }}\n", field, name, type_number(notation),
              shape);
}

void check_tensor(const Tensor& found, std::string_view notation) {
  const bool approximate = first_word(notation).starts_with('~');
  const Tensor expected = tensor(approximate ? cut(notation, "~").second : notation);
  CHECK(printable(spec_of(found)) == printable(spec_of(expected)));
  if (spec_of(found) != spec_of(expected)) return;
  const std::vector<double> values = floats_of(found);
  const std::vector<double> wanted = floats_of(expected);
  CAPTURE(values, wanted);
  if (!approximate) CHECK(identical(found, expected));
  for (std::size_t i = 0; approximate && i < values.size(); ++i) {
    CHECK(std::abs(values[i] - wanted[i]) <= 1e-6 * std::max(1.0, std::abs(wanted[i])));
  }
}

Verdict verdict_in(std::string_view outcome) {
  if (outcome.starts_with("usage:")) return Verdict::usage;
  for (const Verdict verdict : {Verdict::invalid, Verdict::unsupported, Verdict::unpredictable}) {
    if (outcome.starts_with(text("{}:", to_string(verdict)))) return verdict;
  }
  return Verdict::ok;
}

void check_node(std::string_view notation) {
  const auto [head, rest] = cut(notation, " | ");
  const auto [inputs, outcome] = cut(rest, " -> ");
  const auto [type, numbers] = cut(first_word(head), "@");
  const auto [opset, count] = cut(numbers, "/");

  std::string declarations;
  std::string input_names;
  Bindings bindings;
  for (const std::string_view operand : split_words(inputs, ';')) {
    const std::string name = first_word(operand) == "_" ? "_" : text("x{}", bindings.size());
    input_names += " " + name;
    if (name == "_") continue;
    declarations += input(name, first_word(operand));
    bindings[name] = tensor(operand);
  }
  const Dim outputs = verdict_in(outcome) == Verdict::ok ? std::ssize(split_words(outcome, ';'))
                                                         : (count.empty() ? 1 : std::stoi(std::string(count)));
  std::string output_names;
  for (Dim k = 0; k < outputs; ++k) {
    output_names += text(" y{}", k);
    declarations += output(text("y{}", k));
  }
  const std::string graph = node(type, input_names, output_names, cut(head, " ").second) + declarations;
  const std::string_view imports = "opset_import { domain: 'com.microsoft' version: 1 }";
  check_outcome(try_model(model(std::stoi(std::string(opset)), graph, imports), bindings), outcome);
}

}  // namespace

Tensor tensor(std::string_view notation) {
  const ElementType type = type_of(notation);
  Shape shape;
  for (const std::string_view extent : bracketed(notation)) shape.push_back(std::stoll(std::string(extent)));
  std::vector<double> reals;
  Dims wholes;
  for (const std::string_view word : split_words(cut(notation, "]").second, ' ')) {
    if (is_float(type)) reals.push_back(std::stod(std::string(word)));
    if (!is_float(type)) wholes.push_back(std::stoll(std::string(word)));
  }
  REQUIRE(std::ssize(reals) + std::ssize(wholes) == element_count(shape));
  return is_float(type) ? floats(type, shape, reals) : integers(type, shape, wholes);
}

std::string node(std::string_view type, std::string_view inputs, std::string_view outputs, std::string_view attributes,
                 std::string_view more_fields) {
  std::string fields = names("input", inputs) + names("output", outputs);
  for (const std::string_view notation : split_words(attributes, ' ')) fields += attribute(notation);
  if (const auto [before, name] = cut(type, "com.microsoft."); before.empty()) {
    fields += " domain: 'com.microsoft'";
    type = name;
  }
  return text("node {{ op_type: '{}'{} {} }}\n", type, fields, more_fields);
}

std::string input(std::string_view name, std::string_view type_and_shape) {
  return declaration("input", name, type_and_shape);
}

std::string output(std::string_view name, std::string_view type_and_shape) {
  return declaration("output", name, type_and_shape);
}

std::string initializer(std::string_view name, std::string_view type_and_shape, std::string_view data_fields) {
  std::string dims;
  for (const std::string_view extent : bracketed(type_and_shape)) dims += text(" dims: {}", extent);
  return text("initializer {{ name: '{}' data_type: {}{} {} }}\n", name, type_number(type_and_shape), dims,
              data_fields);
}

std::string graph_attribute(std::string_view name, std::string_view graph_fields) {
  return text("attribute {{ name: '{}' type: GRAPH g {{\n{}}} }}\n", name, graph_fields);
}

std::string model(int opset, std::string_view graph_fields, std::string_view more_fields) {
  return text("ir_version: 10\nopset_import {{ version: {} }}\ngraph {{\n{}}}\n{}", opset, graph_fields, more_fields);
}

void check_outcome(const Result<std::vector<Tensor>>& result, std::string_view outcome) {
  if (const Verdict verdict = verdict_in(outcome); verdict != Verdict::ok) {
    return check_failure(result.status(), verdict, {std::string(cut(outcome, ": ").second)});
  }
  INFO(result.status().message());
  CHECK(result.ok());
  if (!result.ok()) return;
  const std::vector<std::string_view> expected = split_words(outcome, ';');
  REQUIRE(result->size() == expected.size());
  for (std::size_t k = 0; k < expected.size(); ++k) check_tensor((*result)[k], expected[k]);
}

void check_nodes(const std::vector<std::string_view>& cases) {
  for (const std::string_view notation : cases) {
    INFO(notation);
    check_node(notation);
  }
}

}  // namespace qref::test::onnx_notation
