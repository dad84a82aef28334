// The table of formats. Adding a format takes a folder in src/loaders and one row in formats.cc.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "loaders/common/loader.h"

namespace qref {

struct Format {
  std::string_view name;

  /// Whether a binary file has this format's signature. Null if it has none.
  bool (*matches_binary)(std::string_view bytes) = nullptr;

  /// Whether a text is, given from its first token on. Null if the format has no text form.
  bool (*matches_text)(std::string_view source) = nullptr;

  /// Null if qref cannot read the format. What it returns also writes excerpts in that format.
  LoadedModel (*load)(const ModelFile&, const LoadOptions&) = nullptr;

  /// Why `load` is null, and what the user can do about it.
  std::string_view refusal;

  /// Those that this build runs. Null for a format that no build reads, which supported_operators() does not list.
  std::vector<std::string> (*operators)() = nullptr;
};

/// Every format that qref can name, whether or not this build reads it.
std::span<const Format> formats();

/// The format that is tried on a binary file which matches no row.
const Format& format_without_signature();

}  // namespace qref
