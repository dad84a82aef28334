// Taking apart the words in which models, loaders' tables and options are written.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace qref {

/// The parts between separators, without empty ones.
std::vector<std::string_view> split_words(std::string_view words, char separator = ' ');

/// ASCII letters only, whatever the locale.
std::string lower_case(std::string_view word);
constexpr bool is_alphanumeric(char c) {
  return ('A' <= c && c <= 'Z') || ('a' <= c && c <= 'z') || ('0' <= c && c <= '9');
}

/// What every parser says in place of a syntax error that lies at the very end of a text.
inline constexpr const char* kEndsTooSoon =
    "the text ends too soon: the file is truncated, or a bracket or quote is not closed";

}  // namespace qref
