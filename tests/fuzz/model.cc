#include <array>
#include <sstream>

#include "fuzz/targets.h"
#include "qref/files.h"
#include "qref/interpreter.h"
#include "support/seeds.h"
#include "tensor/boundary.h"
#include "tensor/elements.h"
#include "tensor/error.h"

namespace qref::fuzz {
namespace {

struct Bindings {
  std::string arithmetic;
  std::vector<NamedTensor> inputs;
};

NamedTensor input_of(const std::string& line) {
  std::istringstream stream(line);
  std::array<std::string, 4> fields;
  for (std::string& field : fields) std::getline(stream, field, '\t');
  const Spec spec{element_type_named(fields[1]),
                  widen<Dim>(unwrap(parse_tensor(fields[2], {.type = ElementType::int64})))};
  check_limits(spec, kLimits);
  const Tensor listed = unwrap(parse_tensor(fields[3], {.type = spec.type}));
  // The list repeats, so that a changed shape still gives a tensor.
  const Tensor value = allocate(spec.type, spec.shape);
  for (std::size_t k = 0; k < value.byte_size(); ++k) {
    writable<char>(value)[k] = listed.size() == 0 ? '\0' : listed.data<char>()[k % listed.byte_size()];
  }
  return {fields[0], value};
}

Bindings bindings_of(std::string_view lines) {
  Bindings bindings;
  std::istringstream stream{std::string(lines)};
  std::getline(stream, bindings.arithmetic);
  for (std::string line; std::getline(stream, line);) {
    if (auto input = guarded([&] { return input_of(line); }); input.ok()) bindings.inputs.push_back(*input);
  }
  return bindings;
}

std::vector<Tensor> run(const Model& model, const Bindings& bindings, const std::string& kernels) {
  Interpreter interpreter = unwrap(Interpreter::create(model, {.kernels = kernels, .arithmetic = bindings.arithmetic}));
  for (const auto& [name, value] : bindings.inputs) (void)interpreter.set_input(name, value);
  unwrap(interpreter.set_random_inputs(1));
  unwrap(interpreter.run());
  return interpreter.outputs();
}

}  // namespace

void model(std::string_view bytes) {
  const std::size_t mark = bytes.find(test::kBindingsMark);
  // A copy of exactly its size, so that a read past its end is seen.
  const std::vector<char> file(bytes.begin(), bytes.begin() + std::min(mark, bytes.size()));
  const Result<Model> loaded = Model::parse({file.data(), file.size()}, {.limits = kLimits});
  check_status(loaded.status());
  if (!loaded.ok()) return;
  const Bindings bindings =
      mark == std::string_view::npos ? Bindings() : bindings_of(bytes.substr(mark + test::kBindingsMark.size()));
  check_same(guarded([&] { return run(*loaded, bindings, "plain"); }),
             guarded([&] { return run(*loaded, bindings, "tuned"); }));
  if (loaded->graph_count() > 1) check_status(loaded->other_graph(1).status());
}

}  // namespace qref::fuzz
