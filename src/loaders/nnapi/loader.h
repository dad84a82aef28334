// The NNAPI loader.
#pragma once

#include <string>
#include <vector>

#include "loaders/common/loader.h"

namespace qref::nnapi {

LoadedModel load(const ModelFile& file, const LoadOptions& options);

std::vector<std::string> supported_operators();

}  // namespace qref::nnapi
