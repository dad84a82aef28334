// Writing a .tflite file.
#pragma once

#include <string>

#include "loaders/tflite/file/source.h"

namespace qref::tflite {

/// The file that holds these subgraphs. Signatures are not written.
std::string file_of(const std::vector<Subgraph>& subgraphs);

}  // namespace qref::tflite
