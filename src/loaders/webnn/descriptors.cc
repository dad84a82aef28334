#include "loaders/webnn/descriptors.h"

#include <google/protobuf/descriptor.pb.h>

#include <set>

#include "tensor/error.h"

namespace qref::webnn {
namespace {

namespace pb = google::protobuf;
using FieldProto = pb::FieldDescriptorProto;

constexpr std::pair<std::string_view, FieldProto::Type> kScalars[] = {
    {"bool", FieldProto::TYPE_BOOL},     {"int32", FieldProto::TYPE_INT32},   {"uint32", FieldProto::TYPE_UINT32},
    {"int64", FieldProto::TYPE_INT64},   {"uint64", FieldProto::TYPE_UINT64}, {"float", FieldProto::TYPE_FLOAT},
    {"double", FieldProto::TYPE_DOUBLE}, {"string", FieldProto::TYPE_STRING},
};

// Only text is read, so a field's number need only be unique.
FieldProto& add_field(pb::DescriptorProto& message, std::string_view type, const std::string& name) {
  FieldProto& field = *message.add_field();
  field.set_name(name);
  field.set_number(message.field_size());
  field.set_label(FieldProto::LABEL_OPTIONAL);
  for (const auto& [scalar, code] : kScalars) {
    if (type == scalar) field.set_type(code);
  }
  if (!field.has_type()) field.set_type_name(std::string(type));
  return field;
}

class Generator {
 public:
  explicit Generator(const Schema& schema) {
    file_.set_name("qref/webnn.proto");
    file_.set_package("qref.webnn");
    add_harness();
    add_map();
    for (const auto& [name, definition] : schema) {
      if (definition.kind == Definition::enumeration) {
        add_enum(std::string(name), definition);
      } else {
        add_wrapper(std::string(name), definition);
      }
    }
  }

  const pb::FileDescriptorProto& file() const { return file_; }

 private:
  pb::DescriptorProto& add_message(const std::string& name) {
    pb::DescriptorProto& message = *file_.add_message_type();
    message.set_name(name);
    return message;
  }

  void add_harness() {
    pb::DescriptorProto& testcase = add_message("Testcase");
    add_field(testcase, "Action", "actions").set_label(FieldProto::LABEL_REPEATED);
    add_field(testcase, "uint32", "seed_for_input_data");
    pb::DescriptorProto& action = add_message("Action");
    add_field(action, "CreateGraphAction", "create_graph");
    add_field(action, "Device", "device");
    add_field(add_message("CreateGraphAction"), "GraphInfo", "graph_info");
  }

  // Both maps of the schema go from an operand to a token.
  void add_map() {
    add_field(add_message("map"), "MapEntry", "values").set_label(FieldProto::LABEL_REPEATED);
    pb::DescriptorProto& entry = add_message("MapEntry");
    add_field(entry, element_message("OperandId"), "key");
    add_field(entry, element_message("Token"), "value");
  }

  void add_enum(const std::string& name, const Definition& definition) {
    const bool nested = name.find('_') != std::string::npos;
    pb::EnumDescriptorProto& values = *file_.add_enum_type();
    values.set_name(name);
    for (const Member& member : definition.members) {
      pb::EnumValueDescriptorProto& value = *values.add_value();
      value.set_name(text("{}{}_{}", nested ? "" : "MojoLPM_", name, member.name));
      value.set_number(values.value_size() - 1);
    }
  }

  void add_wrapper(const std::string& name, const Definition& definition) {
    pb::DescriptorProto& wrapper = add_message(name);
    wrapper.add_oneof_decl()->set_name("instance");
    add_field(wrapper, "uint32", "old").set_oneof_index(0);
    add_field(wrapper, name + "_new", "new").set_oneof_index(0);

    pb::DescriptorProto& contents = add_message(name + "_new");
    add_field(contents, "uint32", "id");
    const bool is_union = definition.kind == Definition::choice;
    if (is_union) contents.add_oneof_decl()->set_name("alternative");
    for (const Member& member : definition.members) {
      const std::string type = member.is_array ? array_message(member) : std::string(member.type);
      FieldProto& field = add_field(contents, type, member.spelling());
      if (is_union) field.set_oneof_index(0);
    }
  }

  std::string element_message(std::string_view type) {
    const std::string name = text("{}_element", type);
    if (added_.insert(name).second) add_field(add_message(name), type, "value");
    return name;
  }

  std::string array_message(const Member& member) {
    const std::string name = text("{}_array{}", member.type, member.fixed_size);
    if (!added_.insert(name).second) return name;
    const std::string element = element_message(member.type);
    pb::DescriptorProto& array = add_message(name);
    add_field(array, element, "values").set_label(FieldProto::LABEL_REPEATED);
    for (int i = 0; i < member.fixed_size; ++i) add_field(array, element, text("value_{}", i));
    return name;
  }

  pb::FileDescriptorProto file_;
  std::set<std::string> added_;
};

}  // namespace

ProtoSchema mojolpm_messages(const Schema& schema) { return ProtoSchema(Generator(schema).file()); }

}  // namespace qref::webnn
