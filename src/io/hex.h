// The text that Verilog's $readmemh reads and $writememh writes, with one element in each word.
#pragma once

#include <string>
#include <string_view>

#include "qref/tensor.h"

namespace qref {

/// Whether the bytes could be such a text: they hold no control character but white space.
bool is_text(std::string_view bytes);

/// A vector of all the words. Takes comments, underscores, 0x, addresses that skip nothing, and one title line.
/// A fault is a usage error with its line.
Tensor decode_hex(std::string_view source, ElementType type);

std::string encode_hex(const Tensor& tensor);

}  // namespace qref
