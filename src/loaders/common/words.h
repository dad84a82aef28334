// Taking apart the words in which loaders' tables and options are written.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace qref {

/// The parts between separators, without empty ones.
std::vector<std::string_view> split_words(std::string_view words, char separator = ' ');

/// ASCII letters only, whatever the locale.
std::string lower_case(std::string_view word);

}  // namespace qref
