// Reading whole files.
#pragma once

#include <string>

#include "qref/options.h"
#include "qref/status.h"

namespace qref {

/// "-" is standard input. A file that cannot be read is a usage error, and one past the limit is unsupported.
/// `limit` is Limit::file_bytes or Limit::json_bytes.
std::string read_file(const std::string& path, const Limits& limits, Limit limit = Limit::file_bytes);

/// A usage error that names the file.
[[noreturn]] void file_error(const std::string& path, const std::string& reason);

}  // namespace qref
