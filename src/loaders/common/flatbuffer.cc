#include "loaders/common/flatbuffer.h"

#include <flatbuffers/idl.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstring>
#include <limits>
#include <optional>

#include "loaders/common/flatbuffer_json.h"
#include "loaders/common/flatbuffer_types.h"
#include "tensor/error.h"

namespace qref {

namespace fb = flatbuffers;

struct FlatBuffer::State {
  fb::Parser parser;
  std::vector<std::uint64_t> aligned_copy;
  const std::uint8_t* start = nullptr;
  std::optional<fb::Verifier> verifier;

  // Many offsets may lead to one table or vector, so a small file could describe an enormous model.
  Dim bytes_read = 0;
  Dim most_for_its_size = 0;
  Dim memory_limit = 0;

  void spend(Dim bytes) {
    bytes_read += bytes;
    if (bytes_read > most_for_its_size) {
      unsupported("the file refers to its parts so often that they come to more than {} bytes", most_for_its_size);
    }
    if (bytes_read > memory_limit) {
      past_limit(Limit::memory_bytes, "the model's parts take more than the limit on memory, {} bytes", memory_limit);
    }
  }
};

namespace {

constexpr Dim kMostExpansion = 64;  // Bytes read for each byte of the buffer.
constexpr Dim kEntryCost = 64;      // What a table or string costs besides its contents.

void parse_schema(fb::Parser& parser, const std::string& schema) {
  parser.opts.no_warnings = true;
  if (!parser.Parse(schema.c_str())) internal_error("FlatBuffers refuses the built-in schema: {}", parser.error_);
}

}  // namespace

std::string binary_of(const std::string& schema, std::string_view json) {
  fb::Parser parser;
  parse_schema(parser, schema);
  return std::string(json_to_binary(parser, json));
}

FlatBuffer::FlatBuffer(const std::string& schema, std::string_view bytes, bool is_json, const Limits& limits)
    : state_(std::make_unique<State>()) {
  fb::Parser& parser = state_->parser;
  parse_schema(parser, schema);
  if (is_json) bytes = json_to_binary(parser, bytes);

  // Whatever lies past the reach of an offset is not part of the buffer.
  const std::size_t size = std::min<std::size_t>(bytes.size(), std::numeric_limits<fb::soffset_t>::max() - 1);
  state_->start = reinterpret_cast<const std::uint8_t*>(bytes.data());
  if (reinterpret_cast<std::uintptr_t>(bytes.data()) % alignof(std::uint64_t) != 0) {
    state_->aligned_copy.resize(size / sizeof(std::uint64_t) + 1);
    std::memcpy(state_->aligned_copy.data(), bytes.data(), size);
    state_->start = reinterpret_cast<const std::uint8_t*>(state_->aligned_copy.data());
  }
  constexpr fb::uoffset_t kNoLimit = std::numeric_limits<fb::uoffset_t>::max();
  state_->verifier.emplace(state_->start, size, kNoLimit, kNoLimit);
  state_->most_for_its_size = kMostExpansion * static_cast<Dim>(size);
  state_->memory_limit = limits.memory_bytes;
}

FlatBuffer::~FlatBuffer() = default;

Table FlatBuffer::root() const {
  require(state_->verifier->VerifyOffset(0) != 0, "the file is truncated or corrupt: its root lies outside it");
  return {*state_, *state_->parser.root_struct_def_, fb::GetRoot<fb::Table>(state_->start)};
}

Table::Table(FlatBuffer::State& buffer, const fb::StructDef& type, const fb::Table* data)
    : buffer_(&buffer), type_(&type), data_(data) {
  fb::Verifier& verifier = *buffer.verifier;
  verify(verifier.VerifyTableStart(reinterpret_cast<const std::uint8_t*>(data)) && verifier.EndTable(), "table");
  buffer.spend(kEntryCost);
}

const fb::FieldDef& Table::field(const std::string& name) const { return *type_->fields.Lookup(name); }

void Table::verify(bool sound, const std::string& name) const {
  if (!sound) invalid("the file is truncated or corrupt: cannot read the {} of one {}", name, type_->name);
}

template <class T>
Dim Table::scalar(const fb::FieldDef& field) const {
  verify(data_->VerifyField<T>(*buffer_->verifier, field.value.offset, sizeof(T)), field.name);
  T fallback = 0;
  std::from_chars(field.value.constant.data(), field.value.constant.data() + field.value.constant.size(), fallback);
  return static_cast<Dim>(data_->GetField<T>(field.value.offset, fallback));
}

template <class T>
const T* Table::pointer(const std::string& name) const {
  const fb::voffset_t slot = field(name).value.offset;
  verify(data_->VerifyOffset(*buffer_->verifier, slot), name);
  return data_->GetPointer<const T*>(slot);
}

template <class T>
const auto* Table::vector(const std::string& name) const {
  const auto* elements = pointer<fb::Vector<T>>(name);
  verify(buffer_->verifier->VerifyVector(elements), name);
  if (elements != nullptr) buffer_->spend(static_cast<Dim>(sizeof(T)) * elements->size());
  return elements;
}

bool Table::has(const std::string& name) const { return data_->CheckField(field(name).value.offset); }

Dim Table::number(const std::string& name) const {
  const fb::FieldDef& definition = field(name);
  return with_integer_type(definition.value.type.base_type, [&]<class T>(T) { return scalar<T>(definition); });
}

std::string Table::enumerator(const std::string& name) const {
  const Dim value = number(name);
  const fb::EnumVal* known = field(name).value.type.enum_def->ReverseLookup(value, false);
  return known != nullptr ? known->name : text("{}", value);
}

std::string_view Table::bytes(const std::string& name) const {
  const auto* elements = vector<std::uint8_t>(name);
  if (elements == nullptr) return {};
  return {reinterpret_cast<const char*>(elements->Data()), elements->size()};
}

Dims Table::numbers(const std::string& name) const {
  return with_integer_type(field(name).value.type.element, [&]<class T>(T) {
    const auto* elements = vector<T>(name);
    Dims values;
    for (fb::uoffset_t i = 0; elements != nullptr && i < elements->size(); ++i) {
      T element;  // The verifier aligns a vector only to 4 bytes.
      std::memcpy(&element, elements->Data() + i * sizeof(T), sizeof(T));
      values.push_back(static_cast<Dim>(fb::EndianScalar(element)));
    }
    return values;
  });
}

std::vector<float> Table::reals(const std::string& name) const {
  if (const fb::FieldDef& definition = field(name); definition.value.type.base_type == fb::BASE_TYPE_FLOAT) {
    return {std::bit_cast<float>(static_cast<std::uint32_t>(scalar<std::uint32_t>(definition)))};
  }
  const auto* elements = vector<float>(name);
  return elements == nullptr ? std::vector<float>() : std::vector<float>(elements->begin(), elements->end());
}

std::vector<std::string> Table::strings(const std::string& name) const {
  const auto* elements = vector<fb::Offset<fb::String>>(name);
  verify(buffer_->verifier->VerifyVectorOfStrings(elements), name);
  std::vector<std::string> values;
  for (fb::uoffset_t i = 0; elements != nullptr && i < elements->size(); ++i) {
    buffer_->spend(kEntryCost + elements->Get(i)->size());
    values.push_back(elements->Get(i)->str());
  }
  return values;
}

std::vector<Table> Table::tables(const std::string& name) const {
  const auto* elements = vector<fb::Offset<fb::Table>>(name);
  const fb::StructDef& type = *field(name).value.type.struct_def;
  std::vector<Table> values;
  for (fb::uoffset_t i = 0; elements != nullptr && i < elements->size(); ++i) {
    values.emplace_back(*buffer_, type, elements->Get(i));
  }
  return values;
}

Table Table::table(const std::string& name) const {
  const auto* data = pointer<fb::Table>(name);
  verify(data != nullptr, name);
  return {*buffer_, *field(name).value.type.struct_def, data};
}

Table Table::union_table(const std::string& name) const {
  const fb::EnumVal* member = field(name).value.type.enum_def->ReverseLookup(number(name + "_type"), true);
  const auto* data = pointer<fb::Table>(name);
  verify(member != nullptr && data != nullptr, name);
  return {*buffer_, *member->union_type.struct_def, data};
}

std::vector<Field> Table::union_fields(const std::string& name) const {
  const fb::EnumVal* member = field(name).value.type.enum_def->ReverseLookup(number(name + "_type"), true);
  if (pointer<fb::Table>(name) == nullptr || member == nullptr) return {};
  const Table table = union_table(name);
  std::vector<Field> fields;
  for (const fb::FieldDef* definition : table.type_->fields.vec) {
    const fb::Type& type = definition->value.type;
    Field& value = fields.emplace_back(Field{definition->name});
    if (type.enum_def != nullptr) {
      value.text = table.enumerator(value.name);
      value.numbers = {table.number(value.name)};
      value.kind = Field::word;
    } else if (type.base_type == fb::BASE_TYPE_FLOAT || type.element == fb::BASE_TYPE_FLOAT) {
      value.reals = table.reals(value.name);
      value.kind = type.base_type == fb::BASE_TYPE_FLOAT ? Field::real : Field::floats;
    } else if (fb::IsScalar(type.base_type)) {
      value.numbers = {table.number(value.name)};
    } else if (type.base_type == fb::BASE_TYPE_STRING || type.element == fb::BASE_TYPE_UCHAR) {
      value.text = table.bytes(value.name);
      value.kind = type.base_type == fb::BASE_TYPE_STRING ? Field::word : Field::bytes;
    } else {
      value.numbers = table.numbers(value.name);
      value.kind = Field::integers;
    }
  }
  return fields;
}

}  // namespace qref
