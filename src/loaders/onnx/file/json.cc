#include "loaders/onnx/file/json.h"

#include <google/protobuf/descriptor.pb.h>
#include <google/protobuf/util/json_util.h>
#include <google/protobuf/util/type_resolver_util.h>

#include <algorithm>
#include <climits>
#include <memory>

#include "loaders/common/proto_schema.h"
#include "loaders/onnx/file/wire.h"
#include "tensor/error.h"
#include "tensor/words.h"

namespace qref::onnx {
namespace {

namespace pb = google::protobuf;

// onnx.proto declares text as bytes too, but JSON spells bytes in base64. Only these fields are bytes in ONNX's schema.
constexpr std::string_view kBytesFields = "raw_data string_data s strings";

void declare_text_as_strings(pb::DescriptorProto& type) {
  for (pb::FieldDescriptorProto& field : *type.mutable_field()) {
    const bool is_text = std::ranges::count(split_words(kBytesFields), field.name()) == 0;
    if (field.type() == pb::FieldDescriptorProto::TYPE_BYTES && is_text)
      field.set_type(pb::FieldDescriptorProto::TYPE_STRING);
  }
  for (pb::DescriptorProto& nested : *type.mutable_nested_type()) declare_text_as_strings(nested);
}

pb::FileDescriptorProto json_schema() {
  pb::FileDescriptorProto file;
  ProtoSchema(kSchema).message("Model").file()->CopyTo(&file);
  for (pb::DescriptorProto& type : *file.mutable_message_type()) declare_text_as_strings(type);
  return file;
}

// protobuf gives no line. It names the field, or quotes the text near the fault over several lines, with a caret.
// Newer versions also vary the spaces between the words from run to run.
std::string on_one_line(std::string message) {
  if (message.ends_with('^')) message.pop_back();
  std::ranges::replace_if(
      message, [](char c) { return c == '\n' || c == '\r' || c == '\t'; }, ' ');
  std::string line;
  for (const std::string_view word : split_words(message)) line.append(line.empty() ? "" : " ").append(word);
  return line;
}

}  // namespace

void parse_json(std::string_view source, const Limits& limits, pb::MessageLite& model) {
  if (std::ssize(source) > limits.json_bytes)
    past_limit(Limit::json_bytes, "the JSON is larger than the limit of {} bytes", limits.json_bytes);
  if (source.size() > INT_MAX) unsupported("the JSON has {} bytes, more than protobuf reads", source.size());
  const ProtoSchema schema(json_schema());
  const pb::Descriptor& type = schema.message("Model");
  const std::unique_ptr<pb::util::TypeResolver> types(
      pb::util::NewTypeResolverForDescriptorPool("qref", type.file()->pool()));
  std::string bytes;
  const auto status = pb::util::JsonToBinaryString(types.get(), "qref/" + std::string(type.full_name()),
                                                   {source.data(), source.size()}, &bytes);
  if (status.ok()) return parse_binary(bytes, "Model", limits, model);
  const std::string reason = on_one_line(std::string(status.message()));
  const bool is_too_deep =  // Older and newer versions of protobuf word it differently.
      reason.starts_with("Message too deep") || reason.find("too deeply nested") != std::string::npos;
  if (is_too_deep) unsupported("the JSON is nested more deeply than protobuf reads");
  require(!reason.starts_with("Unexpected end of string") && !reason.starts_with("Closing quote"), "{}", kEndsTooSoon);
  constexpr std::size_t kLongest = 300;
  invalid("protobuf cannot read the JSON as an ONNX model: {}", reason.substr(0, kLongest));
}

}  // namespace qref::onnx
