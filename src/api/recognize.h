// Telling a model's format from its content.
#pragma once

#include <string>
#include <string_view>

namespace qref {

struct Format;

struct Recognized {
  const Format& format;
  bool is_text;
  /// How many leading bytes of a text are not the model: a byte-order mark, comments and a title line.
  std::size_t preamble = 0;
};

/// Finds the row of formats() that the bytes match. If none does, the error says what they seem to be instead.
Recognized recognize(std::string_view bytes);

/// A text without the byte-order mark, blanks and comments that it starts with.
std::string_view first_token_on(std::string_view source);

/// The name of the text-proto field that `source` starts with, or nothing.
std::string_view leading_field_name(std::string_view source);

/// Why no reader could take these bytes, for files that often turn up in a model's or a tensor's place. Otherwise
/// empty.
std::string known_mishap(std::string_view bytes);

}  // namespace qref
