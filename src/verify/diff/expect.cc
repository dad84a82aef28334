// The reference's tensors with the limits that diff would hold a device to.
#include "api/model_contents.h"
#include "qref/diff.h"
#include "tensor/boundary.h"
#include "tensor/error.h"
#include "verify/compare/tolerance.h"
#include "verify/diff/evidence.h"

namespace qref {

Result<std::vector<Expected>> expect(const Model& model, const std::vector<NamedTensor>& inputs,
                                     const std::vector<std::string>& names, const DiffOptions& options) noexcept {
  return guarded([&] {
    std::vector<std::string> wanted = names;
    for (std::size_t k = 0; names.empty() && k < model.outputs().size(); ++k) wanted.push_back(model.outputs()[k].name);
    const std::vector<NamedTensor> no_device;
    Evidence evidence(model, options, inputs, reader_of(no_device), wanted);
    unwrap(evidence.reference_status);

    // An input or a constant has no operation, and must be exact.
    std::map<std::string, Tolerance> limits;
    for (const std::string& name : wanted) {
      if (!evidence.reference.contains(name))
        usage_error("the model has no tensor \"{}\"{}", name, suggestion(name, model.tensors()));
      limits[name] = overridden({}, evidence.chosen, evidence.reference[name].type());
    }
    for (const Operation& operation : evidence.program().operations) {
      evidence.judge(operation);
      for (const std::string& name : evidence.results[&operation]) {
        if (limits.contains(name)) limits[name] = evidence.limits_for(operation, name, evidence.reference[name]);
      }
    }
    std::vector<Expected> all;
    all.reserve(wanted.size());
    for (const std::string& name : wanted) all.push_back({name, evidence.reference[name], limits[name]});
    return all;
  });
}

}  // namespace qref
