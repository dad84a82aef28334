#include "loaders/onnx/file/wire.h"

#include <google/protobuf/io/coded_stream.h>

#include <algorithm>
#include <climits>
#include <tuple>

#include "loaders/common/proto_schema.h"
#include "tensor/error.h"
#include "tensor/nesting.h"

namespace qref::onnx {
namespace {

namespace pb = google::protobuf;

// The low three bits of a field's tag. The rest is its number.
enum WireType { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

// protobuf says only that it failed. This walks the fields again to find where, and returns if it finds nothing.
void find_fault(pb::io::CodedInputStream& in, const pb::Descriptor& type, Dim depth, const Limits& limits) {
  check_nesting("messages", depth, limits);
  while (in.BytesUntilLimit() > 0) {
    const int start = in.CurrentPosition();
    const std::uint32_t tag = in.ReadTag();
    const std::uint32_t wire = tag % 8;
    const pb::FieldDescriptor* field = type.FindFieldByNumber(static_cast<int>(tag / 8));
    const bool is_tag = tag >= 8 && (wire <= kDelimited || wire == kFixed32);
    std::uint64_t number = 0;
    const bool has_head = is_tag && (wire == kFixed64 || wire == kFixed32 || in.ReadVarint64(&number));
    const std::uint64_t length = wire == kDelimited ? number : wire == kFixed64 ? 8 : wire == kFixed32 ? 4 : 0;
    const std::uint64_t left = in.BytesUntilLimit();

    if (is_tag && field != nullptr && depth == 0 && (has_head ? length > left : left == 0)) {
      const std::string lack = has_head ? text(", which has {} of its {} bytes", left, length) : "";
      invalid("the file is truncated: it ends inside the field {} at byte {}{}", field->name(), start, lack);
    }
    require(has_head && length <= left, "it is damaged or no binary ONNX file: byte {} starts no field of a {}", start,
            type.name());

    if (wire == kDelimited && field != nullptr && field->message_type() != nullptr) {
      const auto outer = in.PushLimit(static_cast<int>(length));
      find_fault(in, *field->message_type(), depth + 1, limits);
      in.PopLimit(outer);
    } else {
      std::ignore = in.Skip(static_cast<int>(length));  // That many are left.
    }
  }
}

}  // namespace

constexpr std::string_view kSchema =
#include "onnx.descriptors.inc"
    ;

void parse_binary(std::string_view bytes, std::string_view type, const Limits& limits, pb::MessageLite& message) {
  if (bytes.size() > INT_MAX) unsupported("the file has {} bytes, more than protobuf reads", bytes.size());
  const auto* data = reinterpret_cast<const std::uint8_t*>(bytes.data());
  const auto size = static_cast<int>(bytes.size());
  pb::io::CodedInputStream stream(data, size);
  stream.SetRecursionLimit(static_cast<int>(std::min(limits.nesting, Limits::kMostDepth)));
  if (message.ParseFromCodedStream(&stream) && stream.ConsumedEntireMessage()) return;

  pb::io::CodedInputStream again(data, size);
  std::ignore = again.PushLimit(size);
  find_fault(again, ProtoSchema(kSchema).message(type), 0, limits);
  invalid("it is damaged or no binary ONNX file: protobuf cannot read it as a {}", type);
}

}  // namespace qref::onnx
