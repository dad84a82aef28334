#include "loaders/webnn/reader.h"

#include <algorithm>

#include "loaders/common/text_proto.h"
#include "loaders/webnn/descriptors.h"
#include "loaders/webnn/other_layouts.h"
#include "tensor/error.h"

namespace qref::webnn {
namespace {

namespace pb = google::protobuf;

constexpr int kMostActions = 101;  // Chromium's harness runs no more actions than this.

// A parsed message, with its place in the text.
struct Parsed {
  const pb::Message& message;
  TextPosition position;

  const pb::Reflection& access() const { return *message.GetReflection(); }
  const pb::FieldDescriptor* field(const std::string& name) const {
    return message.GetDescriptor()->FindFieldByName(name);
  }
  bool has(const std::string& name) const { return access().HasField(message, field(name)); }
  int count(const std::string& name) const { return access().FieldSize(message, field(name)); }
  Parsed inner(const std::string& name) const {
    return {access().GetMessage(message, field(name)), position.field(name)};
  }
  Parsed entry(const std::string& name, int index) const {
    return {access().GetRepeatedMessage(message, field(name), index), position.field(name, index)};
  }
};

class Unwrapper {
 public:
  explicit Unwrapper(const Schema& schema) : schema_(schema) {}

  // The field `name` of `parent`, which holds a `member`.
  Field read(const Parsed& parent, const std::string& name, const Member& member) const {
    Field out{.name = member.name, .role = member.role, .place = parent.position.field(name).place()};
    if (member.nullable && !parent.has(name)) {
      out.null = true;
    } else if (member.is_array) {
      read_array(parent.inner(name), member, out);
    } else if (member.type == "map") {
      if (parent.inner(name).count("values") != 0) {
        out.fault = text("{} must be empty, because a file cannot know a live token", name);
      }
    } else if (parent.field(name)->message_type() != nullptr) {
      read_wrapper(parent.inner(name), member, out);
    } else {
      read_scalar(parent, parent.field(name), member, out);
    }
    return out;
  }

 private:
  void read_scalar(const Parsed& parent, const pb::FieldDescriptor* field, const Member& member, Field& out) const {
    const pb::Reflection& access = parent.access();
    const pb::Message& from = parent.message;
    switch (field->cpp_type()) {
      using enum pb::FieldDescriptor::CppType;
      case CPPTYPE_BOOL: out.scalar = Dim{access.GetBool(from, field)}; break;
      case CPPTYPE_INT32: out.scalar = Dim{access.GetInt32(from, field)}; break;
      case CPPTYPE_UINT32: out.scalar = Dim{access.GetUInt32(from, field)}; break;
      case CPPTYPE_INT64: out.scalar = Dim{access.GetInt64(from, field)}; break;
      case CPPTYPE_UINT64: out.scalar = std::uint64_t{access.GetUInt64(from, field)}; break;
      case CPPTYPE_FLOAT: out.scalar = double{access.GetFloat(from, field)}; break;
      case CPPTYPE_DOUBLE: out.scalar = access.GetDouble(from, field); break;
      case CPPTYPE_STRING: out.scalar = access.GetString(from, field); break;
      case CPPTYPE_ENUM:
        out.scalar = std::string(schema_.at(member.type).members.at(access.GetEnumValue(from, field)).name);
        break;
      case CPPTYPE_MESSAGE: internal_error("the message {} was read as a scalar", member.name);
    }
  }

  void read_array(const Parsed& array, const Member& member, Field& out) const {
    Member element = member;
    element.nullable = element.is_array = false;
    for (int i = 0; i < array.count("values"); ++i) {
      out.parts.push_back(read(array.entry("values", i), "value", element));
    }
    bool numbered = false;
    for (int i = 0; i < member.fixed_size; ++i) numbered = numbered || array.has(text("value_{}", i));
    for (int i = 0; numbered && i < member.fixed_size; ++i) {
      out.parts.push_back(read(array.inner(text("value_{}", i)), "value", element));
    }
    if (member.fixed_size != 0 && std::ssize(out.parts) != member.fixed_size) {
      out.fault = text("{} has {} elements, expected {}", member.spelling(), out.parts.size(), member.fixed_size);
    }
  }

  void read_wrapper(const Parsed& wrapper, const Member& member, Field& out) const {
    const Definition& definition = schema_.at(member.type);
    const Parsed contents = wrapper.inner("new");
    if (definition.kind == Definition::structure) out.parts.reserve(definition.members.size());
    for (const Member& inner : definition.members) {
      const std::string name = inner.spelling();
      if (definition.kind == Definition::structure || contents.has(name)) {
        out.parts.push_back(read(contents, name, inner));
      }
    }
    if (wrapper.has("old") && member.nullable) {
      out.null = true;
    } else if (wrapper.has("old")) {
      out.fault =
          text("{} is `old`, but no {} was stored for it to refer to: expected `new`", member.spelling(), member.type);
    } else if (definition.kind == Definition::choice && out.parts.empty()) {
      out.fault = text("the {} in {} has no member, expected one", member.type, member.spelling());
    }
  }

  const Schema& schema_;
};

// A message may take eight bytes of text and, with the defaults that it stands for, over a kilobyte of memory.
void check_message_count(std::string_view source, const Limits& limits) {
  const Dim most = std::max<Dim>(limits.memory_bytes / 1024, 1 << 16);
  const Dim count = std::ranges::count(source, '{') + std::ranges::count(source, '<');
  if (count > most)
    past_limit(Limit::memory_bytes, "the text has {} messages, and the memory limit allows {}", count, most);
}

TextProto parse(std::string_view source, const ProtoSchema& messages, const Limits& limits) {
  try {
    return {source, messages.message("Testcase"), limits};
  } catch (const Error& error) {
    if (error.status.verdict == Verdict::invalid) refuse_other_layouts(source);
    throw;
  }
}

}  // namespace

Testcase read_testcase(std::string_view source, const Limits& limits) {
  check_message_count(source, limits);
  const Schema schema = mojom_schema();
  const ProtoSchema messages = mojolpm_messages(schema);
  const TextProto parsed = parse(source, messages, limits);
  const Parsed file{parsed.message(), parsed.position()};
  Testcase testcase{.seed = file.access().GetUInt32(file.message, file.field("seed_for_input_data"))};
  const Member graph{.name = "graph_info", .type = "GraphInfo"};
  for (int i = 0; i < std::min(file.count("actions"), kMostActions); ++i) {
    testcase.graphs.push_back(
        Unwrapper(schema).read(file.entry("actions", i).inner("create_graph"), "graph_info", graph));
  }
  return testcase;
}

}  // namespace qref::webnn
