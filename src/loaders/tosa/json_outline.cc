#include "loaders/tosa/json_outline.h"

#include "loaders/common/flatbuffer_json.h"

namespace qref::tosa {

JsonOutline outline_of(std::string_view json) {
  // How many brackets enclose an entry of a block: { regions: [ { blocks: [ { operators: [
  constexpr int kEntryDepth = 6;
  JsonOutline outline;
  int depth = 0;
  int line = 1;
  std::size_t line_start = 0;
  std::size_t version_start = 0;
  std::string_view word;  // The last string or bare word. Before an opening bracket it is the key.
  std::string_view list;  // The key of the block's list that is open.
  for (std::size_t at = 0; at < json.size();) {
    const std::string_view token = json.substr(at, token_length(json.substr(at)));
    const char first = token[0];
    if (first == '{' || first == '[') {
      const Place place{line, static_cast<int>(at - line_start) + 1};
      if (depth == 1 && word == "version") version_start = at;
      if (depth == kEntryDepth - 1) list = word;
      if (depth == kEntryDepth && list == "operators") outline.operators.push_back(place);
      if (depth == kEntryDepth && list == "tensors") outline.tensors.push_back(place);
      ++depth;
    } else if (first == '}' || first == ']') {
      if (--depth == 1 && version_start != 0 && outline.version.empty()) {
        outline.version = json.substr(version_start, at + 1 - version_start);
      }
    } else if (first == '"' || first == '\'') {
      word = token.substr(1, token.size() - 2);
    } else if (is_word_character(first)) {
      word = token;
    }
    for (const char c : token) {
      ++at;
      if (c != '\n') continue;
      ++line;
      line_start = at;
    }
  }
  return outline;
}

}  // namespace qref::tosa
