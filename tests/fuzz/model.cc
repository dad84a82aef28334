#include <array>
#include <sstream>

#include "arithmetic/settings.h"
#include "fuzz/targets.h"
#include "qref/files.h"
#include "qref/interpreter.h"
#include "qref/reproducer.h"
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

struct Seed {
  Result<Model> model;
  Bindings bindings;
};

// Without an arithmetic of its own, every third length of seed gets one.
Seed read_seed(std::string_view bytes) {
  const std::size_t mark = std::min(bytes.find(test::kBindingsMark), bytes.size());
  // A copy of exactly its size, so that a read past its end is seen.
  const std::vector<char> file(bytes.begin(), bytes.begin() + mark);
  Seed seed{Model::parse({file.data(), file.size()}, {.limits = kLimits})};
  check_status(seed.model.status());
  if (seed.model.ok() && mark < bytes.size())
    seed.bindings = bindings_of(bytes.substr(mark + test::kBindingsMark.size()));
  if (seed.bindings.arithmetic.empty() && bytes.size() % 3 == 0) {
    const std::span<const Setting> settings = arithmetic_settings();
    seed.bindings.arithmetic = settings[bytes.size() / 3 % settings.size()].spelling;
  }
  return seed;
}

Interpreter run(const Seed& seed, const std::string& kernels, bool keep_all = false) {
  Interpreter interpreter =
      unwrap(Interpreter::create(*seed.model, {.kernels = kernels, .arithmetic = seed.bindings.arithmetic}));
  for (const auto& [name, value] : seed.bindings.inputs) (void)interpreter.set_input(name, value);
  unwrap(interpreter.set_random_inputs(1));
  if (keep_all) interpreter.keep_all();
  unwrap(interpreter.run());
  return interpreter;
}

Tensor with_first_bit_flipped(const Tensor& tensor) {
  Tensor changed = cloned(tensor);
  if (changed.size() > 0) *writable(changed) ^= std::byte{1};
  return changed;
}

// Reproducers of ONNX and TOSA are binary, which few of the tests' own models are.
void save_as_seed(const CaseContents& contents) {
  std::map<std::string, Tensor> inputs;
  for (const auto& [name, value] : contents.inputs) inputs[name] = value;
  test::save_seed(contents.model.bytes, inputs, "");
}

}  // namespace

void model(std::string_view bytes) {
  const Seed seed = read_seed(bytes);
  if (!seed.model.ok()) return;
  const auto outputs = [&](const std::string& kernels) {
    return guarded([&]() -> std::vector<Tensor> { return run(seed, kernels).outputs(); });
  };
  check_same(outputs("plain"), outputs("tuned"));
  if (seed.model->graph_count() > 1) check_status(seed.model->other_graph(1).status());
}

void diff(std::string_view bytes) {
  const Seed seed = read_seed(bytes);
  if (!seed.model.ok()) return;
  const Result<Interpreter> reference = guarded([&] { return run(seed, "plain", true); });
  check_status(reference.status());
  if (!reference.ok() || reference->kept().empty()) return;

  std::vector<NamedTensor> inputs;
  for (const auto* bindable : {&seed.model->inputs(), &seed.model->replaceable_constants()}) {
    for (const TensorInfo& info : *bindable) inputs.push_back({info.name, reference->input(info.name)});
  }
  std::vector<NamedTensor> device = reference->kept();
  const DiffOptions options{
      .run = {.arithmetic = seed.bindings.arithmetic}, .tolerance = Tolerance(), .explain = bytes.size() % 16 == 0};
  const Result<DiffReport> sound = qref::diff(*seed.model, inputs, device, options);
  check_status(sound.status());
  if (sound.ok() && sound->first) throw Finding("the plain kernels are called faulty: " + sound->summary());

  // Counted from the end, where the computed tensors are.
  Tensor& wrong = device[device.size() - 1 - bytes.size() / 16 % std::min<std::size_t>(device.size(), 4)].value;
  wrong = with_first_bit_flipped(wrong);
  const Result<DiffReport> report = qref::diff(*seed.model, inputs, device, options);
  check_status(report.status());
  if (!report.ok()) return;
  check_status(guarded([&] { report->summary(); }));
  check_status(to_html(*report).status());
  if (const auto& first = report->first) {
    const Result<CaseContents> alone = reproducer(*seed.model, *first, options.run);
    check_status(alone.status());
    if (alone.ok()) save_as_seed(*alone);
  }
}

}  // namespace qref::fuzz
