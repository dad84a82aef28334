// TFLite (LiteRT) models. docs/tflite.md describes them.
#pragma once

#include "loaders/common/loader.h"

namespace qref::tflite {

LoadedModel load(const ModelFile& file, const LoadOptions& options);

std::vector<std::string> supported_operators();

}  // namespace qref::tflite
