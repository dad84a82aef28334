#include "support/helpers.h"

#include <fstream>
#include <sstream>

#include "support/catch.h"
#include "support/seeds.h"

namespace qref::test {
namespace {

Result<std::vector<Tensor>> run_on(const Model& model, const Bindings& inputs, const RunOptions& options) {
  Result<Interpreter> interpreter = Interpreter::create(model, options);
  if (!interpreter.ok()) return interpreter.status();
  for (const auto& [name, value] : inputs) {
    if (Status bound = interpreter->set_input(name, value); !bound.ok()) return bound;
  }
  if (Status ran = interpreter->run(); !ran.ok()) return ran;
  return interpreter->outputs();
}

}  // namespace

std::string testdata(std::string_view name) { return std::string(QREF_TESTDATA "/").append(name); }

std::string contents_of(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  CAPTURE(path);
  REQUIRE(file.is_open());
  std::ostringstream bytes;
  bytes << file.rdbuf();
  return bytes.str();
}

std::string replaced(std::string source, std::string_view from, std::string_view to) {
  const std::size_t at = source.find(from);
  CAPTURE(from);
  REQUIRE(at != std::string::npos);
  return source.replace(at, from.size(), to);
}

Result<std::vector<Tensor>> try_model(std::string_view model, const Bindings& inputs, const std::string& arithmetic,
                                      const LoadOptions& options) {
  save_seed(model, inputs, arithmetic);
  const Result<Model> loaded = Model::parse(model, options);
  if (!loaded.ok()) return loaded.status();
  auto by_plain = run_on(*loaded, inputs, {.kernels = "plain", .arithmetic = arithmetic});
  const auto by_tuned = run_on(*loaded, inputs, {.kernels = "tuned", .arithmetic = arithmetic});
  REQUIRE(by_tuned.status().verdict == by_plain.status().verdict);
  REQUIRE(by_tuned.status().message() == by_plain.status().message());
  for (std::size_t k = 0; by_plain.ok() && k < by_plain->size(); ++k) {
    INFO("output " << k << " on tuned and plain kernels");
    REQUIRE(identical((*by_tuned)[k], (*by_plain)[k]));
  }
  return by_plain;
}

std::vector<Tensor> run_model(std::string_view model, const Bindings& inputs, const std::string& arithmetic,
                              const LoadOptions& options) {
  auto outputs = try_model(model, inputs, arithmetic, options);
  INFO(outputs.status().message());
  REQUIRE(outputs.ok());
  return *std::move(outputs);
}

void check_failure(const Status& status, Verdict verdict, const std::vector<std::string>& phrases) {
  const std::string message = status.message();
  CAPTURE(message);
  CHECK(std::string(to_string(status.verdict)) == to_string(verdict));
  for (const std::string& phrase : phrases) {
    CAPTURE(phrase);
    CHECK(message.find(phrase) != std::string::npos);
  }
}

}  // namespace qref::test
