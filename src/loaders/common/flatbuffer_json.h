// FlatBuffers' dialect of JSON. Its own parser passes offsets through the process's C++ locale, and builds a corrupt
// buffer if that groups digits, so qref reads the text itself and leaves the schema and the buffer to FlatBuffers.
#pragma once

#include <string_view>

namespace flatbuffers {
class Parser;
}

namespace qref {

bool is_word_character(char c);

/// The length of the comment, string, word or single character that `rest` starts with.
std::size_t token_length(std::string_view rest);

/// Builds the buffer in a parser that has read its schema, and gives its bytes. A table with the attribute `partial`
/// may have fields that the schema lacks. The schema must have no floats or structs, and no table that holds itself.
std::string_view json_to_binary(flatbuffers::Parser& parser, std::string_view json);

}  // namespace qref
