#include "loaders/common/text_proto.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <algorithm>
#include <climits>

#include "tensor/error.h"
#include "tensor/nesting.h"
#include "tensor/words.h"

namespace qref {
namespace {

namespace pb = google::protobuf;

// Keeps the first error. protobuf counts lines and columns from 0.
class FirstError : public pb::io::ErrorCollector {
 public:
#if GOOGLE_PROTOBUF_VERSION >= 4022000
  void RecordError(int line, pb::io::ColumnNumber column, absl::string_view message) override {
#else
  void AddError(int line, pb::io::ColumnNumber column, const std::string& message) override {
#endif
    if (!reason.empty()) return;
    reason = message;
    place = {line + 1, column + 1};
  }

  std::string reason;
  Place place;
};

// Whether no character of the text lies at or after `place`. protobuf's columns have a tab stop at every eighth.
bool is_at_end(Place place, std::string_view source) {
  Dim width = 0;
  for (const char c : source.substr(source.rfind('\n') + 1)) width += c == '\t' ? 8 - width % 8 : 1;
  return place.line > std::ranges::count(source, '\n') && place.column > width;
}

}  // namespace

TextProto::TextProto(std::string_view source, const pb::Descriptor& type, const Limits& limits)
    : type_(&type), message_(factory_.GetPrototype(&type)->New(&arena_)) {
  if (source.size() > INT_MAX) unsupported("the text has {} bytes, more than protobuf reads", source.size());
  FirstError error;
  pb::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  parser.WriteLocationsTo(&tree_);
  parser.AllowPartialMessage(true);
  parser.SetRecursionLimit(static_cast<int>(limits.nesting));
  pb::io::ArrayInputStream stream(source.data(), static_cast<int>(source.size()));
  // The tokenizer reports some errors, such as a bad escape, and goes on.
  if (parser.Parse(&stream, message_) && error.reason.empty()) return;
  at_place(error.place, [&] {
    // The parser stops one level past its recursion limit.
    if (error.reason.find("too deep") != std::string::npos) check_nesting("messages", limits.nesting + 1, limits);
    fail(Verdict::invalid, is_at_end(error.place, source) ? kEndsTooSoon : "syntax error: " + error.reason);
  });
}

void TextProto::move_to(pb::MessageLite& generated) {
  if (message_->ByteSizeLong() > INT_MAX) unsupported("the model is larger than protobuf holds");
  const std::string bytes = message_->SerializePartialAsString();
  message_ = nullptr;
  arena_.Reset();
  pb::io::CodedInputStream stream(reinterpret_cast<const std::uint8_t*>(bytes.data()), static_cast<int>(bytes.size()));
  stream.SetRecursionLimit(Limits::kMostDepth);
  if (!generated.ParsePartialFromCodedStream(&stream)) internal_error("the two forms of a schema differ");
}

TextPosition TextPosition::field(std::string_view name, int index) const {
  TextPosition inner;
  inner.place_ = place_;
  if (tree_ == nullptr) return inner;
  const pb::FieldDescriptor* descriptor = type_->FindFieldByName(std::string(name));
  if (descriptor == nullptr || descriptor->is_repeated() != (index >= 0)) return inner;
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"  // GetLocation's replacement is too new.
  const auto location = tree_->GetLocation(descriptor, index);
#pragma GCC diagnostic pop
  if (location.line >= 0) inner.place_ = {location.line + 1, location.column + 1};
  inner.type_ = descriptor->message_type();
  inner.tree_ = tree_->GetTreeForNested(descriptor, index);
  return inner;
}

}  // namespace qref
