// ONNX's messages in protobuf's binary form.
#pragma once

#include <google/protobuf/message_lite.h>

#include <string_view>

#include "qref/options.h"

namespace qref::onnx {

/// onnx.proto, as ProtoSchema takes it.
extern const std::string_view kSchema;

/// Fills a message of that schema, whose name is `type`. If it cannot, it says at which byte and why.
void parse_binary(std::string_view bytes, std::string_view type, const Limits& limits,
                  google::protobuf::MessageLite& message);

}  // namespace qref::onnx
