// The TOSA loader.
#pragma once

#include <string>
#include <vector>

#include "loaders/common/loader.h"

namespace qref::tosa {

LoadedModel load(const ModelFile& file, const LoadOptions& options);

std::vector<std::string> supported_operators();

}  // namespace qref::tosa
