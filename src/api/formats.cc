#include "api/formats.h"

#include <algorithm>
#include <array>

#include "api/recognize.h"
#include "loaders/nnapi/loader.h"
#include "loaders/onnx/loader.h"
#include "loaders/tflite/loader.h"
#include "loaders/tosa/loader.h"
#include "loaders/webnn/loader.h"
#include "tensor/words.h"

// IF_X(a, b) is a in a build with the option QREF_WITH_X, and otherwise b.
#ifdef QREF_WITHOUT_PROTOBUF
#define IF_PROTOBUF(with, without) without
#else
#define IF_PROTOBUF(with, without) with
#endif
#ifdef QREF_WITHOUT_TFLITE
#define IF_TFLITE(with, without) without
#else
#define IF_TFLITE(with, without) with
#endif
#ifdef QREF_WITHOUT_TOSA
#define IF_TOSA(with, without) without
#else
#define IF_TOSA(with, without) with
#endif

namespace qref {
namespace {

[[maybe_unused]] std::vector<std::string> no_operators() { return {}; }

// A FlatBuffer's file identifier follows the four bytes of its root offset.
bool has_identifier(std::string_view bytes, std::string_view identifier) {
  return bytes.size() >= 8 && bytes.substr(4, 4) == identifier;
}

// Whether a text-proto starts with one of `fields`, which blanks separate.
bool starts_with_field(std::string_view source, std::string_view fields) {
  return std::ranges::count(split_words(fields), leading_field_name(source)) > 0;
}

constexpr std::string_view kOnnxFields =
    "ir_version producer_name producer_version domain model_version doc_string graph opset_import metadata_props "
    "training_info functions configuration";

// Whether `opener` is followed by a field of an ONNX model and a colon. JSON quotes the field, and may use camel case.
bool opens_with_onnx_field(std::string_view source, std::string_view opener) {
  if (!source.starts_with(opener)) return false;
  const auto plain = [](std::string_view words) {
    std::string letters = lower_case(words);
    std::erase_if(letters, [](char c) { return std::string_view("_\" \t\r\n").find(c) != std::string_view::npos; });
    return letters;
  };
  const std::string start = plain(first_token_on(source.substr(1)).substr(0, 40));
  return std::ranges::any_of(split_words(kOnnxFields),
                             [&](std::string_view field) { return start.starts_with(plain(field) + ":"); });
}

bool is_onnx_json(std::string_view source) { return opens_with_onnx_field(source, "{"); }

// Protobuf's text format, its JSON, or ONNX's own syntax.
bool is_onnx_text(std::string_view source) {
  return starts_with_field(source, kOnnxFields) || is_onnx_json(source) || opens_with_onnx_field(source, "<");
}

// Its first fields are `version: 3` and operator_codes. TOSA's version is a table.
bool is_tflite_json(std::string_view source) {
  if (!source.starts_with('{')) return false;
  std::string start(source.substr(1, 200));
  std::erase_if(start, [](char c) { return std::string_view("\" \t\r\n").find(c) != std::string_view::npos; });
  return std::ranges::any_of(split_words("version:3 operator_codes: subgraphs: buffers:"),
                             [&](std::string_view field) { return start.starts_with(field); });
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

// Whether the text starts with one of MLIR's top-level forms, in enough detail that a title line does not.
bool is_mlir_text(std::string_view source) {
  const auto take_word = [&] {
    const auto end = std::ranges::find_if_not(
        source, [](char c) { return is_alphanumeric(c) || std::string_view("_.$\"%!@").find(c) != std::string::npos; });
    const std::string_view word(source.begin(), end);
    source.remove_prefix(std::min(source.find_first_not_of(" \t", word.size()), source.size()));
    return word;
  };
  const auto is_symbol = [](std::string_view word) { return word.size() > 1 && word[0] == '@'; };

  const std::string_view first = take_word();
  const bool has_dialect = first.find('.') != std::string_view::npos;
  if (first.starts_with('%') || first.starts_with('!')) return first.size() > 1 && source.starts_with('=');  // %0 =
  if (first.starts_with('"')) return has_dialect && source.starts_with('(');  // The generic form: "func.func"(
  const std::string_view second = take_word();
  if (first == "module" || first == "builtin.module") {
    return is_symbol(second) || ((second.empty() || second == "attributes") && source.starts_with('{'));
  }
  const bool is_visibility = second == "public" || second == "private" || second == "nested";
  return (has_dialect || first == "func") && is_symbol(is_visibility ? take_word() : second);  // func.func @main
}

constexpr std::array kFormats = {
    Format{.name = "NNAPI",
           .matches_text = [](std::string_view source) { return starts_with_field(source, "model"); },
           .load = IF_PROTOBUF(nnapi::load, nullptr),
           .refusal = "this build of qref cannot read NNAPI text: it was made with QREF_WITH_PROTOBUF=OFF",
           .operators = nnapi::supported_operators},  // qref/nnapi.h takes models from memory in every build.
    Format{.name = "TFLite as JSON",                  // Before TOSA, which takes any other JSON.
           .matches_text = is_tflite_json,
           .refusal = "the file is a TFLite model as JSON, in which flatc keeps only six decimal places of each scale, "
                      "so it is no longer the same model: give the .tflite file"},
    Format{.name = "TOSA",
           .matches_binary = [](std::string_view bytes) { return has_identifier(bytes, "TOSA"); },
           .matches_text = [](std::string_view source) { return source.starts_with('{') && !is_onnx_json(source); },
           .load = IF_TOSA(tosa::load, nullptr),
           .refusal = "this build of qref cannot read TOSA: it was made with QREF_WITH_TOSA=OFF",
           .operators = IF_TOSA(tosa::supported_operators, no_operators)},
    Format{.name = "WebNN",
           .matches_text =
               [](std::string_view source) { return starts_with_field(source, "actions seed_for_input_data"); },
           .load = IF_PROTOBUF(webnn::load, nullptr),
           .refusal = "this build of qref cannot read WebNN: it was made with QREF_WITH_PROTOBUF=OFF",
           .operators = IF_PROTOBUF(webnn::supported_operators, no_operators)},
    Format{.name = "binary WebNN",
           .matches_binary = is_binary_webnn,
           .refusal = "this WebNN file has an older layout, the binary one; expected text"},
    Format{.name = "TFLite",
           .matches_binary = [](std::string_view bytes) { return has_identifier(bytes, "TFL3"); },
           .load = IF_TFLITE(tflite::load, nullptr),
           .refusal = "this build of qref cannot read TFLite: it was made with QREF_WITH_TFLITE=OFF",
           .operators = IF_TFLITE(tflite::supported_operators, no_operators)},
    Format{.name = "MLIR",
           .matches_binary = [](std::string_view bytes) { return bytes.starts_with("ML\xEFR"); },
           .matches_text = is_mlir_text,
           .refusal = "the file is MLIR, which qref does not read. If it is in the TOSA dialect, convert it with "
                      "`tosa-translate --serialize --retain-graph-input-output-names FILE -o model.tosa`, from the "
                      "Python package tosa-tools"},
    Format{.name = "ORT",
           .matches_binary = [](std::string_view bytes) { return has_identifier(bytes, "ORTM"); },
           .refusal =
               "the file is in onnxruntime's ORT format, which qref does not read. Give the ONNX model that it "
               "was made from, or convert it with `python -c \"import onnxruntime as rt; "
               "o = rt.SessionOptions(); o.graph_optimization_level = rt.GraphOptimizationLevel.ORT_DISABLE_ALL; "
               "o.optimized_model_filepath = 'model.onnx'; rt.InferenceSession('model.ort', o)\"`"},
    Format{.name = "ONNX",
           .matches_text = is_onnx_text,
           .load = IF_PROTOBUF(onnx::load, nullptr),
           .refusal = "this build of qref cannot read ONNX: it was made with QREF_WITH_PROTOBUF=OFF",
           .operators = IF_PROTOBUF(onnx::supported_operators, no_operators)},
};

}  // namespace

std::span<const Format> formats() { return kFormats; }

const Format& format_without_signature() { return *std::ranges::find(kFormats, "ONNX", &Format::name); }

}  // namespace qref
