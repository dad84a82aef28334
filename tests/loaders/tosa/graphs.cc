#include "graphs.h"

#include <sstream>

#include "loaders/tosa/source.h"
#include "qref/files.h"
#include "support/catch.h"
#include "tensor/error.h"

namespace qref::test::tosa {
namespace {

std::vector<std::string> split(const std::string& list, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream(list);
  for (std::string part; std::getline(stream >> std::ws, part, separator);) parts.push_back(part);
  return parts;
}

std::string name_list(const std::string& names) {
  std::vector<std::string> quoted = split(names, ',');
  for (std::string& name : quoted) name = text("'{}'", name);
  return text("[{}]", quoted);
}

std::string type_of(const std::string& description) { return description.substr(0, description.find(' ')); }

Shape shape_of(const std::string& description) {
  const std::size_t first = description.find('[') + 1;
  Shape shape;
  for (const std::string& extent : split(description.substr(first, description.find(']') - first), ',')) {
    shape.push_back(std::stoll(extent));
  }
  return shape;
}

}  // namespace

Tensor tensor_from(const std::string& description) {
  const ElementType type = qref::tosa::type_named(type_of(description));
  const Shape shape = shape_of(description);
  std::vector<double> values;
  for (const std::string& word : split(description.substr(description.find(']') + 1), ' '))
    values.push_back(std::stod(word));
  if (values.size() <= 1) values.resize(element_count(shape), values.empty() ? 0 : values[0]);
  REQUIRE(std::ssize(values) == element_count(shape));
  return is_float(type) ? floats(type, shape, values) : integers(type, shape, Dims(values.begin(), values.end()));
}

std::string declare(const std::string& name, const std::string& description, const std::string& more) {
  return text("{{name: '{}', type: {}, shape: {}, {}}}", name, type_of(description), shape_of(description), more);
}

std::string operation(const std::string& type, const std::string& inputs, const std::string& outputs,
                      const std::string& attribute) {
  const std::string table = type_of(attribute);
  const std::string fields =
      text("attribute_type: {}Attribute, attribute: {{{}}}", table, attribute.substr(table.size()));
  return text("\n{{op: {}, inputs: {}, outputs: {}, {}}}", type, name_list(inputs), name_list(outputs),
              attribute.empty() ? "" : fields);
}

std::string model(const std::string& version, const std::vector<Block>& blocks) {
  std::vector<std::string> entries;
  entries.reserve(blocks.size());
  for (const Block& block : blocks) {
    entries.push_back(text("{{name: '{}', inputs: {}, outputs: {}, operators: [{}],\ntensors: [{}]}}", block.name,
                           name_list(block.inputs), name_list(block.outputs), block.operators, block.tensors));
  }
  return text("{{version: {{_major: {}, _minor: {}}}, regions: [{{name: 'main', blocks: [{}]}}]}}", version[0],
              version.substr(2), entries);
}

std::string Example::text() const {
  Block block;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    block.tensors.push_back(declare(qref::text("x{}", i), inputs[i]));
    block.inputs += qref::text("x{},", i);
  }
  for (const std::string& result : split(output, ';')) {
    const std::string name = qref::text("y{}", block.tensors.size() - inputs.size());
    block.tensors.push_back(declare(name, result));
    block.outputs += name + ",";
  }
  block.operators = {operation(type, block.inputs, block.outputs, attribute)};
  return model(version, {block});
}

Bindings Example::bindings() const {
  Bindings bound;
  for (std::size_t i = 0; i < inputs.size(); ++i) bound[qref::text("x{}", i)] = tensor_from(inputs[i]);
  return bound;
}

void check_results(const std::vector<Example>& examples) {
  for (const Example& example : examples) {
    const Result<std::vector<Tensor>> results = try_model(example.text(), example.bindings());
    INFO(example.text() << "\n" << results.status().message());
    CHECK(results.ok());
    const std::vector<std::string> expected = split(example.output, ';');
    for (std::size_t i = 0; results.ok() && i < expected.size(); ++i) {
      INFO("found " << to_literal((*results)[i]) << ", expected " << expected[i]);
      CHECK(identical((*results)[i], tensor_from(expected[i])));
    }
  }
}

void check_verdicts(Verdict verdict, const std::vector<Example>& examples, const LoadOptions& options) {
  for (const Example& example : examples) {
    INFO(example.text());
    check_failure(try_model(example.text(), example.bindings(), "", options).status(), verdict, {example.phrase});
  }
}

}  // namespace qref::test::tosa
