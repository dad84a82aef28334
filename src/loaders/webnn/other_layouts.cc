#include "loaders/webnn/other_layouts.h"

#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/stubs/common.h>

#include <string>

#include "tensor/error.h"

namespace qref::webnn {
namespace {

namespace io = google::protobuf::io;

struct Mark {
  std::string_view tokens;  // Spelled as outline() would give them.
  std::string_view layout;
};

constexpr std::string_view kOperandMap = "an older layout, of late 2024, which keeps operands and constants in maps";
constexpr std::string_view kPlainIds = "an older layout, of late 2024, in which an operand id is a plain number";
constexpr std::string_view kPlainFloats =
    "an older layout, of mid 2025, in which clamp bounds and pad values are plain floats";
constexpr std::string_view kDynamic = "the layout of a development fork, which has dynamic dimensions";

constexpr Mark kMarks[] = {
    {" m_id_to_operand_map ", kOperandMap},
    {" m_constant_id_to_buffer_map ", kOperandMap},
    {"_operand_id 0 ", kPlainIds},
    {"_operands { values { value 0 ", kPlainIds},
    {" m_min_value 0 ", kPlainFloats},
    {" m_max_value 0 ", kPlainFloats},
    {" m_value 0 ", kPlainFloats},
    {" m_symmetric ", "an older layout, of early 2025, in which pad has a symmetric mode"},
    {" m_shape { values { value { ", kDynamic},
    {" m_range ", kDynamic},
    {" m_dynamic_", kDynamic},
};

class IgnoreErrors : public io::ErrorCollector {
#if GOOGLE_PROTOBUF_VERSION >= 4022000
  void RecordError(int /*line*/, io::ColumnNumber /*column*/, absl::string_view /*message*/) override {}
#else
  void AddError(int /*line*/, io::ColumnNumber /*column*/, const std::string& /*message*/) override {}
#endif
};

// The text's names, opening brackets and numbers, each followed by a space. Every number becomes 0.
std::string outline(std::string_view source) {
  io::ArrayInputStream stream(source.data(), static_cast<int>(source.size()));
  IgnoreErrors errors;
  io::Tokenizer tokenizer(&stream, &errors);
  tokenizer.set_comment_style(io::Tokenizer::SH_COMMENT_STYLE);
  std::string out = " ";
  while (tokenizer.Next()) {
    const io::Tokenizer::Token& token = tokenizer.current();
    if (token.type == io::Tokenizer::TYPE_INTEGER || token.type == io::Tokenizer::TYPE_FLOAT || token.text == "inf" ||
        token.text == "nan") {
      out += "0 ";
    } else if (token.type == io::Tokenizer::TYPE_IDENTIFIER) {
      out += token.text + ' ';
    } else if (token.text == "{" || token.text == "<") {
      out += "{ ";
    }
  }
  return out;
}

}  // namespace

void refuse_other_layouts(std::string_view source) {
  const std::string tokens = outline(source);
  for (const Mark& mark : kMarks) {
    if (tokens.find(mark.tokens) == std::string::npos) continue;
    unsupported("this WebNN file has {}; expected the layout of Chromium's commit 00067438eefd", mark.layout);
  }
}

}  // namespace qref::webnn
