// Reading protobuf's text format, with places for messages.
#pragma once

#include <google/protobuf/arena.h>
#include <google/protobuf/dynamic_message.h>
#include <google/protobuf/text_format.h>

#include <string_view>

#include "qref/options.h"
#include "qref/status.h"

namespace qref {

using ParseTree = google::protobuf::TextFormat::ParseInfoTree;

/// Where a message stands in a parsed text. Without a tree, as for a binary file, every place is unknown.
class TextPosition {
 public:
  TextPosition() = default;
  TextPosition(const google::protobuf::Descriptor* type, const ParseTree* tree) : type_(type), tree_(tree) {}

  /// The position of a field, or of one entry of a repeated field. One that the text lacks is placed at its parent.
  TextPosition field(std::string_view name, int index = -1) const;

  Place place() const { return place_; }

 private:
  const google::protobuf::Descriptor* type_ = nullptr;
  const ParseTree* tree_ = nullptr;
  Place place_;
};

/// A parsed text, which `type` must outlive.
class TextProto {
 public:
  /// Required fields may be missing. A syntax error is invalid, with its line and column.
  TextProto(std::string_view source, const google::protobuf::Descriptor& type, const Limits& limits);

  const google::protobuf::Message& message() const { return *message_; }
  TextPosition position() const { return {type_, &tree_}; }

  /// Converts message() to the generated class of its type, and frees it. position() stays valid.
  void move_to(google::protobuf::MessageLite& generated);

 private:
  const google::protobuf::Descriptor* type_;
  google::protobuf::DynamicMessageFactory factory_;
  google::protobuf::Arena arena_;
  google::protobuf::Message* message_;  // In the arena.
  ParseTree tree_;
};

}  // namespace qref
