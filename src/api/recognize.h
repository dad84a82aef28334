// Telling a model's format from its content.
#pragma once

#include <string>
#include <string_view>

namespace qref {

enum class Format { nnapi, onnx, tosa, webnn };

struct Recognized {
  Format format;
  bool is_text;
  /// How many leading bytes of a text are not the model: a byte-order mark, comments and a title line.
  std::size_t preamble = 0;
};

/// Names what the bytes are instead, if it can tell, when they are no model that qref reads.
Recognized recognize(std::string_view bytes);

/// A text without the byte-order mark, blanks and comments that it starts with.
std::string_view first_token_on(std::string_view source);

/// Why no reader could take these bytes, for files that often turn up in a model's or a tensor's place. Otherwise
/// empty.
std::string known_mishap(std::string_view bytes);

}  // namespace qref
