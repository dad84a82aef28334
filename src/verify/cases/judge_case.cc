#include "verify/cases/judge_case.h"

#include <algorithm>
#include <chrono>
#include <filesystem>

#include "qref/files.h"
#include "qref/interpreter.h"
#include "qref/tosa_test.h"
#include "tensor/boundary.h"
#include "tensor/elements.h"
#include "tensor/error.h"
#include "verify/cases/process.h"
#include "verify/cases/test_case.h"
#include "verify/compare/differences.h"

namespace qref {
namespace {

namespace fs = std::filesystem;

// What qref or a device made of a case.
struct Answer {
  std::optional<Verdict> verdict;  // Empty if a device's program gave none.
  std::string message;
  std::vector<Result<Tensor>> outputs;
};

Tolerance limits_for(const Tensor& expected, const CaseTensor& output, const std::optional<Tolerance>& chosen) {
  return overridden(output.bound ? *output.bound : default_tolerance(expected), chosen, expected.type());
}

// A file may hold a tensor in a wider type than the model's, so the two are compared by value: in `type` if that
// holds both, and otherwise in the widest.
Comparison compare_values(const Tensor& actual, const Tensor& expected, ElementType type, const CaseTensor& output,
                          const std::optional<Tolerance>& chosen) {
  const auto judge = [&](const Tensor& a, const Tensor& e) { return compare(a, e, limits_for(e, output, chosen)); };
  if (actual.shape() != expected.shape() || is_float(actual.type()) != is_float(expected.type())) {
    return compare(actual, expected);
  }
  if (is_float(type) && output.bound && output.bound->ulp) {
    const ElementType counted = output.ulp_type != ElementType::undefined ? output.ulp_type : expected.type();
    const auto rounded = [&](const Tensor& x) { return tensor_of_floats(counted, x.shape(), widen<double>(x)); };
    return judge(rounded(actual), rounded(expected));
  }
  for (const ElementType common : {type, is_float(type) ? ElementType::float64 : ElementType::int64}) {
    const Result<Tensor> a = conform(actual, {.type = common});
    const Result<Tensor> e = conform(expected, {.type = common});
    if (a.ok() && e.ok()) return judge(*a, *e);
  }
  return compare(actual, expected);
}

class CaseRun {
 public:
  CaseRun(const std::string& path, const TestOptions& options, const std::function<bool()>& keep_going,
          std::vector<std::string>& files)
      : options_(options),
        keep_going_(keep_going),
        files_(files),
        test_(read_case(path, options.load.limits)),
        settings_(apply_flags(test_.flags, {options.load, options.run})) {
    settings_.run.on_progress = [&keep_going](std::int64_t, std::int64_t) { return keep_going(); };
    files_ = {test_.description, test_.model};
    for (const auto* tensors : {&test_.inputs, &test_.outputs}) {
      for (const CaseTensor& tensor : *tensors) files_.push_back(tensor.path);
    }
    if (test_.kind == CaseKind::onnx) name_by_position(test_, model());
    if (test_.expected != Verdict::ok) test_.outputs.clear();
  }

  CaseResult judge() {
    const Answer answer = on_device() ? device_answer() : reference_answer();
    if (!answer.verdict) return {.outcome = Outcome::failed, .message = answer.message};
    if (answer.verdict == Verdict::usage) return {.outcome = Outcome::error, .message = answer.message};
    if (answer.verdict == Verdict::unsupported) return {.outcome = Outcome::unsupported, .message = answer.message};
    if (on_device() && test_.expected == Verdict::unpredictable && answer.verdict == Verdict::ok) {
      return {.outcome = Outcome::unchecked, .message = "the result is unpredictable, so a device may give any"};
    }
    if (answer.verdict != test_.expected) return wrong_verdict(*answer.verdict, answer.message);
    if (test_.expected != Verdict::ok) return {.outcome = Outcome::passed};
    if (test_.outputs.empty()) return {.outcome = Outcome::unchecked, .message = "it ran, but lists no output"};
    return judge_outputs(answer.outputs);
  }

 private:
  bool on_device() const { return !options_.device_command.empty(); }

  const Model& model() {
    if (model_) return *model_;
    model_ = unwrap(Model::load(ordinary_file(test_.model), settings_.load));
    for (const std::string& name : model_->data_files()) files_.push_back(data_file_path(test_.model, name));
    return *model_;
  }

  // Whatever is wrong with a tensor's file, it is no verdict on the model.
  Result<Tensor> read(const std::string& name, const std::string& path) {
    const Model* tosa = test_.kind == CaseKind::tosa ? &model() : nullptr;
    const auto work = [&] {
      const Limits& limits = settings_.load.limits;
      ordinary_file(path);
      return unwrap(tosa != nullptr ? read_tosa_tensor({name, path}, *tosa, limits) : read_tensor(path, limits));
    };
    Result<Tensor> tensor = guarded(work);
    if (tensor.status().verdict != Verdict::invalid) return tensor;
    return Status{Verdict::usage, tensor.status().reason, path};
  }

  std::vector<Result<Tensor>> run_reference() {
    Interpreter interpreter = unwrap(Interpreter::create(model(), settings_.run));
    for (const CaseTensor& input : test_.inputs) {
      unwrap(interpreter.set_input(input.name, unwrap(read(input.name, input.path))));
    }
    if (settings_.random) unwrap(interpreter.set_random_inputs(*settings_.random));
    for (const CaseTensor& output : test_.outputs) unwrap(interpreter.keep(output.name));
    unwrap(interpreter.run());
    std::vector<Result<Tensor>> outputs;
    outputs.reserve(test_.outputs.size());
    for (const CaseTensor& output : test_.outputs) outputs.push_back(interpreter.tensor(output.name));
    return outputs;
  }

  Answer reference_answer() {
    Result<std::vector<Result<Tensor>>> outputs = guarded([&] { return run_reference(); });
    if (!outputs.ok()) return {outputs.status().verdict, outputs.status().message()};
    return {Verdict::ok, "", *std::move(outputs)};
  }

  Answer device_answer() {
    const ScratchFolder scratch;
    const auto result_file = [&](std::size_t k) { return scratch.file(text("output{}.npy", k)); };
    std::vector<std::string> words = options_.device_command;
    words.push_back(fs::absolute(test_.model).string());
    words.insert(words.end(), test_.flags.begin(), test_.flags.end());
    for (std::size_t k = 0; k < test_.inputs.size(); ++k) {
      const CaseTensor& input = test_.inputs[k];
      std::string path = fs::absolute(input.path).string();
      if (test_.kind == CaseKind::onnx) {
        path = scratch.file(text("input{}.npy", k));
        OutputFiles files;
        unwrap(files.add(path, unwrap(to_npy(unwrap(read(input.name, input.path))))));
        unwrap(files.commit());
      }
      words.insert(words.end(), {"--input", text("{}={}", input.name, path)});
    }
    for (std::size_t k = 0; k < test_.outputs.size(); ++k) {
      words.insert(words.end(), {"--output", text("{}={}", test_.outputs[k].name, result_file(k))});
    }

    const ProcessEnd end = run_process(words, options_.device_seconds, keep_going_);
    Answer answer{.message = text("the device's program {}{}{}", end.how, end.output.empty() ? "" : "\n", end.output)};
    for (const Verdict verdict : {Verdict::ok, Verdict::invalid, Verdict::unsupported, Verdict::unpredictable}) {
      if (end.exit_status == static_cast<int>(verdict)) answer.verdict = verdict;
    }
    for (std::size_t k = 0; answer.verdict == Verdict::ok && k < test_.outputs.size(); ++k) {
      answer.outputs.push_back(read(test_.outputs[k].name, result_file(k)));
    }
    return answer;
  }

  CaseResult wrong_verdict(Verdict verdict, const std::string& message) const {
    std::string said = text("the verdict is {}, expected {}", to_string(verdict), to_string(test_.expected));
    if (!test_.why.empty()) said += text(" ({})", test_.why);
    return {.outcome = Outcome::failed, .message = verdict == Verdict::ok ? said : said + ": " + message};
  }

  // Arm's generator leaves a test's results to a reference, so where there are none a device is held to qref's.
  std::vector<Result<Tensor>> expected_outputs() {
    const auto is_stored = [](const CaseTensor& output) { return fs::exists(output.path); };
    if (on_device() && test_.kind == CaseKind::tosa && std::ranges::none_of(test_.outputs, is_stored)) {
      return run_reference();
    }
    std::vector<Result<Tensor>> outputs;
    outputs.reserve(test_.outputs.size());
    for (const CaseTensor& output : test_.outputs) outputs.push_back(read(output.name, output.path));
    return outputs;
  }

  CaseResult judge_outputs(const std::vector<Result<Tensor>>& given) {
    const std::vector<Result<Tensor>> wanted = expected_outputs();
    CaseResult result{.outcome = Outcome::passed};
    for (std::size_t k = 0; k < given.size(); ++k) {
      const CaseTensor& output = test_.outputs[k];
      const Tensor expected = unwrap(wanted[k]);
      Comparison comparison{.problem = "its result: " + given[k].status().reason};
      if (given[k].ok()) {
        const ElementType type = on_device() ? expected.type() : given[k]->type();
        comparison = compare_values(*given[k], expected, type, output, options_.tolerance);
      }
      if (!comparison.passed) {
        result.outcome = Outcome::failed;
        result.message += text("{}{}: {}", result.message.empty() ? "" : "\n", output.name, comparison.report());
      }
      result.outputs.push_back({output.name, std::move(comparison)});
    }
    return result;
  }

  const TestOptions& options_;
  const std::function<bool()>& keep_going_;
  std::vector<std::string>& files_;
  TestCase test_;
  CaseOptions settings_;
  std::optional<Model> model_;
};

}  // namespace

CaseResult judge_case(const std::string& path, const TestOptions& options, const std::function<bool()>& keep_going) {
  const auto start = std::chrono::steady_clock::now();
  std::vector<std::string> files{path, path + "/case.json"};
  Result<CaseResult> judged = guarded([&] { return CaseRun(path, options, keep_going, files).judge(); });
  const Outcome mishap = judged.status().verdict == Verdict::unsupported ? Outcome::unsupported : Outcome::error;
  CaseResult result =
      judged.ok() ? *std::move(judged) : CaseResult{.outcome = mishap, .message = judged.status().message()};
  result.path = path;
  result.files = std::move(files);
  result.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return result;
}

}  // namespace qref
