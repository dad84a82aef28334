// Schemas that protobuf's global registry never sees. It ends a process in which one is registered twice, as two
// modules that each link qref would do. So generated code is "lite", and whatever needs reflection goes through here.
#pragma once

#include <google/protobuf/descriptor.h>

#include <string_view>

namespace qref {

class ProtoSchema {
 public:
  explicit ProtoSchema(const google::protobuf::FileDescriptorProto& file);

  /// From protoc's binary FileDescriptorSet of one file.
  explicit ProtoSchema(std::string_view descriptors);

  /// One that the schema has, by its name within the package.
  const google::protobuf::Descriptor& message(std::string_view name) const;

 private:
  google::protobuf::DescriptorPool pool_;
  const google::protobuf::FileDescriptor* file_;
};

}  // namespace qref
