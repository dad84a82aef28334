#include "qref/nnapi.h"

#include "api/model_contents.h"
#include "loaders/nnapi/loader.h"
#include "tensor/boundary.h"

namespace qref::nnapi {

Result<qref::Model> load(const Model& model, const LoadOptions& options) noexcept {
  return guarded([&] {
    check_options(options);
    return make_model(translate(model, options), options, "");
  });
}

}  // namespace qref::nnapi
