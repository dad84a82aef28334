#include "loaders/common/proto_schema.h"

#include <google/protobuf/descriptor.pb.h>

#include <string>

#include "tensor/error.h"

namespace qref {
namespace {

namespace pb = google::protobuf;

[[noreturn]] void refuse_schema() { internal_error("this version of protobuf refuses the built-in schema"); }

pb::FileDescriptorProto only_file(std::string_view descriptors) {
  pb::FileDescriptorSet set;
  if (!set.ParseFromArray(descriptors.data(), static_cast<int>(descriptors.size()))) refuse_schema();
  return std::move(*set.mutable_file(0));
}

}  // namespace

ProtoSchema::ProtoSchema(const pb::FileDescriptorProto& file) : file_(pool_.BuildFile(file)) {
  if (file_ == nullptr) refuse_schema();
}

ProtoSchema::ProtoSchema(std::string_view descriptors) : ProtoSchema(only_file(descriptors)) {}

const pb::Descriptor& ProtoSchema::message(std::string_view name) const {
  return *file_->FindMessageTypeByName(std::string(name));
}

}  // namespace qref
