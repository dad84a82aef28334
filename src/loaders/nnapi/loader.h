// The NNAPI loader.
#pragma once

#include <string>
#include <vector>

#include "loaders/common/loader.h"

namespace qref::nnapi {

struct Model;

/// Reads the text form into a Model, and translates that. Only this needs protobuf.
LoadedModel load(const ModelFile& file, const LoadOptions& options);

LoadedModel translate(const Model& model, const LoadOptions& options);

std::vector<std::string> supported_operators();

}  // namespace qref::nnapi
