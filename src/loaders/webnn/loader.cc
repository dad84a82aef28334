#include "loaders/webnn/loader.h"

#include "tensor/error.h"

namespace qref::webnn {

LoadedModel load(const ModelFile& /*file*/, const LoadOptions& /*options*/) {
  unsupported("WebNN models are not implemented");
}

std::vector<std::string> supported_operators() { return {}; }

}  // namespace qref::webnn
