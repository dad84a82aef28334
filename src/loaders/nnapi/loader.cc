#include "loaders/nnapi/loader.h"

#include "tensor/error.h"

namespace qref::nnapi {

LoadedModel load(const ModelFile& /*file*/, const LoadOptions& /*options*/) {
  unsupported("NNAPI models are not implemented");
}

std::vector<std::string> supported_operators() { return {}; }

}  // namespace qref::nnapi
