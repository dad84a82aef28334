#include "loaders/common/text_proto.h"

#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <algorithm>
#include <climits>
#include <optional>

#include "tensor/error.h"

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

}  // namespace

void parse_text_proto(std::string_view source, const Limits& limits, pb::Message& message, ParseTree& tree) {
  if (source.size() > INT_MAX) unsupported("the text has {} bytes, more than protobuf reads", source.size());
  FirstError error;
  pb::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  parser.WriteLocationsTo(&tree);
  parser.AllowPartialMessage(true);
  parser.SetRecursionLimit(static_cast<int>(std::min<Dim>(limits.nesting, INT_MAX)));
  pb::io::ArrayInputStream stream(source.data(), static_cast<int>(source.size()));
  // The tokenizer reports some errors, such as a bad escape, and goes on.
  if (parser.Parse(&stream, &message) && error.reason.empty()) return;
  if (error.reason.find("too deep") != std::string::npos) {
    fail(Verdict::unsupported, text("messages nest deeper than the limit of {}", limits.nesting), error.place);
  }
  fail(Verdict::invalid, "syntax error: " + error.reason, error.place);
}

TextPosition TextPosition::field(std::string_view name, int index) const {
  TextPosition inner;
  inner.place_ = place_;
  if (tree_ == nullptr) return inner;
  const pb::FieldDescriptor* descriptor = type_->FindFieldByName(std::string(name));
  if (descriptor == nullptr || descriptor->is_repeated() != (index >= 0)) return inner;
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"  // Only the newest protobuf has its successor.
  const auto location = tree_->GetLocation(descriptor, index);
#pragma GCC diagnostic pop
  if (location.line >= 0) inner.place_ = {location.line + 1, location.column + 1};
  inner.type_ = descriptor->message_type();
  inner.tree_ = tree_->GetTreeForNested(descriptor, index);
  return inner;
}

}  // namespace qref
