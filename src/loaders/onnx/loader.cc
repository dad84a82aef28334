#include "loaders/onnx/loader.h"

#include "tensor/error.h"

namespace qref::onnx {

LoadedModel load(const ModelFile& /*file*/, const LoadOptions& /*options*/) {
  unsupported("ONNX models are not implemented");
}

std::vector<std::string> supported_operators() { return {}; }

}  // namespace qref::onnx
