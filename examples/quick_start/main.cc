// Loads a model, runs it on the caller's own buffer, and judges a device's result. Run it from the repository's root.
#include <qref/qref.h>

#include <cstdint>
#include <cstdio>
#include <vector>

namespace {

int fail(const qref::Status& status) {
  std::puts(status.message().c_str());
  return 2;
}

}  // namespace

int main() {
  const std::vector<std::int32_t> x = {5, 5, 1000, 200, -5, -6, -1000, -200};
  // x times 1/2, 1/4, 0.0442 and 1, rounded twice, less 3, saturated.
  const std::vector<std::int8_t> from_device = {0, -1, 41, 127, -5, -5, -47, -128};

  auto model = qref::Model::load("testdata/rescale.tosa.json");
  if (!model.ok()) return fail(model.status());
  auto interpreter = qref::Interpreter::create(*model);
  if (!interpreter.ok()) return fail(interpreter.status());
  if (auto bound = interpreter->set_input("x", x.data(), x.size()); !bound.ok()) return fail(bound);
  if (auto ran = interpreter->run(); !ran.ok()) return fail(ran);
  auto result = qref::compare(from_device.data(), from_device.size(), interpreter->outputs()[0]);
  std::puts(result.report().c_str());

  return result.passed ? 0 : 1;
}
