// What answers in place of each part that the build has switched off.
#include "loaders/nnapi/loader.h"
#include "loaders/onnx/file/tensor_proto.h"
#include "loaders/onnx/loader.h"
#include "loaders/tosa/loader.h"
#include "loaders/webnn/loader.h"
#include "runtime/fusion.h"
#include "tensor/error.h"

namespace qref {
namespace {

[[noreturn, maybe_unused]] void refuse(std::string_view what, std::string_view option) {
  unsupported("this build of qref cannot read {}: it was made with {}=OFF", what, option);
}

}  // namespace

#ifdef QREF_WITHOUT_PROTOBUF
LoadedModel nnapi::load(const ModelFile&, const LoadOptions&) { refuse("NNAPI text", "QREF_WITH_PROTOBUF"); }
LoadedModel webnn::load(const ModelFile&, const LoadOptions&) { refuse("WebNN", "QREF_WITH_PROTOBUF"); }
LoadedModel onnx::load(const ModelFile&, const LoadOptions&) { refuse("ONNX", "QREF_WITH_PROTOBUF"); }
Tensor onnx::read_tensor_proto(std::string_view, const Limits&) {
  refuse("a tensor file other than .npy", "QREF_WITH_PROTOBUF");
}
std::vector<std::string> webnn::supported_operators() { return {}; }
std::vector<std::string> onnx::supported_operators() { return {}; }
#endif

#ifdef QREF_WITHOUT_TOSA
LoadedModel tosa::load(const ModelFile&, const LoadOptions&) { refuse("TOSA", "QREF_WITH_TOSA"); }
std::vector<std::string> tosa::supported_operators() { return {}; }
#endif

#ifdef QREF_WITHOUT_TUNED_KERNELS
std::vector<std::string> tuned::target_names() { return {}; }
const tuned::Target* tuned::find_target(std::string_view) { return nullptr; }
std::vector<Step> choose_twins(Graph&, const tuned::Target&) { unsupported("this build has no tuned kernels"); }
#endif

}  // namespace qref
