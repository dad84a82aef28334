// Reading the JSON files that describe cases and dumps.
#pragma once

#include <functional>
#include <nlohmann/json.hpp>
#include <string>

#include "qref/options.h"

namespace qref {

/// Not ordered_json, which copies as it parses, so that deep nesting would overflow the stack.
using Json = nlohmann::json;

/// Gives `work` the object that the file holds. It may have a byte-order mark and comments.
/// Whatever is wrong with it, or `work` finds wrong, is a usage error that names the file.
void read_json(const std::string& path, const Limits& limits, const std::function<void(const Json&)>& work);

/// The library's message, without the identifier in brackets that it starts with.
std::string reason_of(const Json::exception& error);

}  // namespace qref
