// Reading whole files.
#pragma once

#include <string>

#include "qref/options.h"

namespace qref {

/// "-" is standard input. A file that cannot be read is a usage error, and one past the limit is unsupported.
std::string read_file(const std::string& path, const Limits& limits);

/// A usage error that names the file.
[[noreturn]] void file_error(const std::string& path, const std::string& reason);

}  // namespace qref
