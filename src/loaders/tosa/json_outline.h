// What a JSON model tells without a schema: its tokens, its version, and where each entry stands.
#pragma once

#include <string_view>
#include <vector>

#include "qref/status.h"

namespace qref::tosa {

bool is_word_character(char c);

/// The length of the comment, string, word or single character that `rest` starts with.
std::size_t token_length(std::string_view rest);

struct JsonOutline {
  std::string_view version;      ///< The root's version table, with its braces. Empty if none was found.
  std::vector<Place> operators;  ///< Of every block, in file order.
  std::vector<Place> tensors;
};

/// Follows only brackets, keys, strings and comments. Syntax errors are left for the parser to report.
JsonOutline outline_of(std::string_view json);

}  // namespace qref::tosa
