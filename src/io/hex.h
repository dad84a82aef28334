// The text that Verilog's $readmemh reads and $writememh writes, with one element in each word.
#pragma once

#include <string>
#include <string_view>

#include "qref/tensor.h"

namespace qref {

/// All the words, as a vector, or in the shape that encode_hex() put on the first line. Takes comments, titles,
/// underscores, addresses that skip nothing, and 0x where that cannot be a 0 and an undriven digit.
/// A fault is a usage error with its line.
Tensor decode_hex(std::string_view source, ElementType type);

/// Whether the text starts with the comment that encode_hex() or $writememh puts first, and its words are padded to
/// the type's width, as theirs are.
bool has_hex_signature(std::string_view source, ElementType type);

/// Whether each word has a 0 or a 1 for each bit of the type, as $writememb writes them.
bool looks_like_bits(std::string_view source, ElementType type);

/// Whether no word has anything but the digits 0 to 9.
bool has_only_digits(std::string_view source);

std::string encode_hex(const Tensor& tensor);

}  // namespace qref
