#include "api/recognize.h"

#include <algorithm>

#include "api/formats.h"
#include "tensor/error.h"

namespace qref {
namespace {

constexpr std::string_view kBlank = " \t\r\n\f\v";

// Skips the blanks and comments that `rest` starts with.
std::string_view past_comments(std::string_view rest) {
  while (true) {
    rest.remove_prefix(std::min(rest.find_first_not_of(kBlank), rest.size()));
    const bool block = rest.starts_with("/*");
    if (!block && !rest.starts_with('#') && !rest.starts_with("//")) return rest;
    const std::size_t end = block ? rest.find("*/", 2) : rest.find('\n');
    rest.remove_prefix(end == std::string_view::npos ? rest.size() : end + (block ? 2 : 1));
  }
}

std::string_view past_line(std::string_view rest) { return rest.substr(std::min(rest.find('\n'), rest.size())); }

const Format* format_of_text(std::string_view rest) {
  for (const Format& format : formats()) {
    if (format.matches_text != nullptr && format.matches_text(rest)) return &format;
  }
  return nullptr;
}

// The formats whose texts qref can load, for a message.
std::vector<std::string> text_format_names() {
  std::vector<std::string> names;
  for (const Format& format : formats()) {
    if (format.matches_text != nullptr && format.operators != nullptr) names.emplace_back(format.name);
  }
  return names;
}

bool looks_like_text(std::string_view bytes) {
  return std::ranges::none_of(bytes.substr(0, 64), [](char c) {
    return static_cast<unsigned char>(c) < ' ' && kBlank.find(c) == std::string_view::npos;
  });
}

Recognized recognize_text(std::string_view bytes) {
  // Only LF ends a comment, so the first comment would swallow a file whose lines end in a bare CR.
  require(bytes.find('\n') != std::string_view::npos || std::ranges::count(bytes, '\r') < 2,
          "the file's lines end in a bare carriage return: save it with LF or CRLF");
  const std::string_view first = first_token_on(bytes);
  require(!first.empty(), "the file holds only blank lines and comments, expected a model");
  if (const Format* format = format_of_text(first)) return {*format, true, bytes.size() - first.size()};

  // A first line that reads as a field is a misspelt one, not a title: skipping it could change the result.
  const std::string_view line = first.substr(0, first.find_first_of("\r\n"));
  const std::string_view second = past_comments(past_line(first));
  if (const Format* format = format_of_text(second)) {
    return {*format, true, bytes.size() - (leading_field_name(line).empty() ? second.size() : first.size())};
  }
  // A text that will be refused anyway is named from any line. MLIR, for one, may start with pages of aliases.
  for (std::string_view rest = second; !rest.empty(); rest = past_comments(past_line(rest))) {
    const std::string_view words = rest.substr(0, rest.find('\n'));
    if (const Format* format = format_of_text(words); format != nullptr && format->load == nullptr)
      return {*format, true};
  }
  const auto line_number = static_cast<int>(std::ranges::count(bytes.substr(0, bytes.size() - first.size()), '\n') + 1);
  fail(Verdict::invalid,
       text("the text starts with \"{}\", expected a model ({}) under at most one title line", line.substr(0, 40),
            text_format_names()),
       {line_number, 1});
}

}  // namespace

std::string_view first_token_on(std::string_view source) {
  return past_comments(source.substr(source.starts_with("\xEF\xBB\xBF") ? 3 : 0));
}

std::string_view leading_field_name(std::string_view source) {
  const std::string_view name = source.substr(0, source.find_first_not_of("abcdefghijklmnopqrstuvwxyz_0123456789"));
  std::string_view rest = past_comments(source.substr(name.size()));
  const bool colon = rest.starts_with(':');
  if (colon) rest = past_comments(rest.substr(1));
  const std::string_view openers = colon ? "{<[\"'-0123456789" : "{<[";
  return !rest.empty() && openers.find(rest[0]) != std::string_view::npos ? name : "";
}

std::string known_mishap(std::string_view bytes) {
  if (bytes.empty()) return "the file is empty";
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF"))
    return "the file is UTF-16 text: save it as UTF-8";
  if (bytes.starts_with("version https://git-lfs"))
    return "the file is a Git LFS pointer: fetch its content with git lfs pull";
  if (bytes.starts_with("\x1B[")) return "the file starts with a terminal's colour codes: save it without them";
  if (bytes.starts_with("PK\3\4"))
    return "the file is a zip archive, as .npz and PyTorch files are: unpack or export it first";
  if (bytes.starts_with("\x1F\x8B")) return "the file is compressed with gzip: unpack it first";
  if (bytes.size() > 1 && bytes[0] == '\x80' && 2 <= bytes[1] && bytes[1] <= 5)
    return "the file is a Python pickle, which is never read";
  return {};
}

Recognized recognize(std::string_view bytes) {
  const bool is_text = looks_like_text(bytes);
  // Signatures come first, as a FlatBuffer's root offset may happen to look like the start of a pickle or a gzip file.
  for (const Format& format : formats()) {
    if (!is_text && format.matches_binary != nullptr && format.matches_binary(bytes)) return {format, false};
  }
  if (const std::string mishap = known_mishap(bytes); !mishap.empty()) invalid("{}", mishap);
  require(bytes.find_first_not_of('\0') != std::string_view::npos, "the file holds only zero bytes, expected a model");
  require(!bytes.starts_with("\x93NUMPY"), "the file is a NumPy array, expected a model");
  return is_text ? recognize_text(bytes) : Recognized{format_without_signature(), false};
}

}  // namespace qref
