#include "api/recognize.h"

#include <algorithm>
#include <array>
#include <optional>

#include "tensor/error.h"

namespace qref {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kBlank = " \t\r\n\f\v";

constexpr std::array kOnnxFields = {
    "ir_version"sv, "producer_name"sv, "producer_version"sv, "domain"sv,        "model_version"sv, "doc_string"sv,
    "graph"sv,      "opset_import"sv,  "metadata_props"sv,   "training_info"sv, "functions"sv,     "configuration"sv};

// `rest` from its next token on.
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

// The name of the text-proto field that `rest` starts with, or nothing.
std::string_view field_name(std::string_view rest) {
  const std::string_view name = rest.substr(0, rest.find_first_not_of("abcdefghijklmnopqrstuvwxyz_0123456789"));
  rest = past_comments(rest.substr(name.size()));
  const bool colon = rest.starts_with(':');
  if (colon) rest = past_comments(rest.substr(1));
  const std::string_view openers = colon ? "{<[\"'-0123456789" : "{<[";
  return !rest.empty() && openers.find(rest[0]) != std::string_view::npos ? name : "";
}

std::optional<Format> format_starting(std::string_view rest) {
  if (rest.starts_with('{')) return Format::tosa;
  const std::string_view name = field_name(rest);
  if (name == "model") return Format::nnapi;
  if (name == "actions" || name == "seed_for_input_data") return Format::webnn;
  if (std::ranges::find(kOnnxFields, name) != kOnnxFields.end()) return Format::onnx;
  return std::nullopt;
}

bool looks_like_text(std::string_view bytes) {
  return std::ranges::none_of(bytes.substr(0, 64), [](char c) {
    return static_cast<unsigned char>(c) < ' ' && kBlank.find(c) == std::string_view::npos;
  });
}

// Its actions, create_graph and graph_info are each field 1, and a message. ONNX's field 1 is a number.
bool is_binary_webnn(std::string_view bytes) {
  for (int depth = 0; depth < 3; ++depth) {
    if (!bytes.starts_with('\x0A')) return false;
    std::size_t last = 1;  // Of the bytes that give the message's length.
    while (last < bytes.size() && static_cast<unsigned char>(bytes[last]) >= 0x80) ++last;
    bytes.remove_prefix(std::min(last + 1, bytes.size()));
  }
  return true;
}

Recognized recognize_text(std::string_view bytes) {
  // A comment would run to the end of such a file.
  require(bytes.find('\n') != std::string_view::npos || std::ranges::count(bytes, '\r') < 2,
          "the file's lines end in a bare carriage return: save it with LF or CRLF");
  const std::string_view first = first_token_on(bytes);
  require(!first.empty(), "the file holds only blank lines and comments, expected a model");
  if (const auto format = format_starting(first)) return {*format, true, bytes.size() - first.size()};

  // A first line that reads as a field is a misspelt one, not a title: skipping it could change the result.
  const std::string_view line = first.substr(0, first.find_first_of("\r\n"));
  const std::string_view second = past_comments(past_line(first));
  if (const auto format = format_starting(second)) {
    return {*format, true, bytes.size() - (field_name(line).empty() ? second.size() : first.size())};
  }
  const auto line_number = static_cast<int>(std::ranges::count(bytes.substr(0, bytes.size() - first.size()), '\n') + 1);
  fail(Verdict::invalid,
       text("the text starts with \"{}\", expected an NNAPI, WebNN or ONNX text-proto or TOSA JSON, under at most one "
            "title line",
            line.substr(0, 40)),
       {line_number, 1});
}

}  // namespace

std::string_view first_token_on(std::string_view source) {
  return past_comments(source.substr(source.starts_with("\xEF\xBB\xBF") ? 3 : 0));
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
  const std::string_view identifier = bytes.size() >= 8 ? bytes.substr(4, 4) : "";
  if (!looks_like_text(bytes)) {
    if (identifier == "TOSA") return {Format::tosa, false};
    if (identifier == "TFL3") unsupported("the file is a TensorFlow Lite model: convert it to TOSA or ONNX first");
    if (is_binary_webnn(bytes)) unsupported("this WebNN file has an older layout, the binary one; expected text");
  }
  if (const std::string mishap = known_mishap(bytes); !mishap.empty()) invalid("{}", mishap);
  require(!bytes.starts_with("\x93NUMPY"), "the file is a NumPy array, expected a model");
  return looks_like_text(bytes) ? recognize_text(bytes) : Recognized{Format::onnx, false};
}

}  // namespace qref
