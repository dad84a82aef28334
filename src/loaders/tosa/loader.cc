#include "loaders/tosa/loader.h"

#include "tensor/error.h"

namespace qref::tosa {

LoadedModel load(const ModelFile& /*file*/, const LoadOptions& /*options*/) {
  unsupported("TOSA models are not implemented");
}

std::vector<std::string> supported_operators() { return {}; }

}  // namespace qref::tosa
