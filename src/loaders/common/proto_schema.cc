#include "loaders/common/proto_schema.h"

#include <google/protobuf/compiler/parser.h>
#include <google/protobuf/descriptor.pb.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <string>

#include "tensor/error.h"

namespace qref {
namespace {

namespace pb = google::protobuf;

[[noreturn]] void refuse_schema() { unsupported("this version of protobuf refuses the built-in schema"); }

pb::FileDescriptorProto parsed(std::string_view source) {
  pb::io::ArrayInputStream stream(source.data(), static_cast<int>(source.size()));
  pb::io::Tokenizer tokens(&stream, nullptr);  // protoc has passed this text, so there is no error to collect.
  pb::FileDescriptorProto file;
  if (!pb::compiler::Parser().Parse(&tokens, &file)) refuse_schema();
  file.set_name("schema.proto");
  file.clear_source_code_info();
  return file;
}

}  // namespace

ProtoSchema::ProtoSchema(const pb::FileDescriptorProto& file) : file_(pool_.BuildFile(file)) {
  if (file_ == nullptr) refuse_schema();
}

ProtoSchema::ProtoSchema(std::string_view source) : ProtoSchema(parsed(source)) {}

const pb::Descriptor& ProtoSchema::message(std::string_view name) const {
  return *file_->FindMessageTypeByName(std::string(name));
}

}  // namespace qref
