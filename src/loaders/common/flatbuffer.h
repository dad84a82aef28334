// Reading a FlatBuffer, binary or JSON, by the field names of a schema that is given as text.
// Each part of the buffer is verified as it is read, and a damaged one is invalid.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "qref/options.h"
#include "tensor/shape.h"

namespace flatbuffers {
struct FieldDef;
struct StructDef;
class Table;
}  // namespace flatbuffers

namespace qref {

/// A field that holds no table. An absent one has its default, or is empty.
struct Field {
  std::string name;
  Dims numbers;      ///< An integer, an enumerator's number, or a vector of integers.
  std::string text;  ///< A string, a vector of bytes, or an enumerator's name.
  enum Kind { number, integers, bytes, word, real, floats } kind = number;  ///< Which it is, as read from a file.
  std::vector<float> reals;                                                 ///< A float, or a vector of them.
};

/// The binary form of a JSON text, whose strings may hold any bytes.
std::string binary_of(const std::string& schema, std::string_view json);

class Table;

class FlatBuffer {
 public:
  /// `bytes` must outlive this.
  FlatBuffer(const std::string& schema, std::string_view bytes, bool is_json, const Limits& limits);
  ~FlatBuffer();
  FlatBuffer(const FlatBuffer&) = delete;
  FlatBuffer& operator=(const FlatBuffer&) = delete;

  Table root() const;

  struct State;

 private:
  std::unique_ptr<State> state_;
};

/// Valid while its FlatBuffer lives. Every name must be that of a field of the right type in the schema.
/// Doubles and structs are not read, and a float's default is 0.
class Table {
 public:
  Table(FlatBuffer::State& buffer, const flatbuffers::StructDef& type, const flatbuffers::Table* data);

  bool has(const std::string& name) const;

  Dim number(const std::string& name) const;

  /// Of an enum or a union's type. One that the schema lacks is given as its number.
  std::string enumerator(const std::string& name) const;

  /// Of a string or a vector of bytes.
  std::string_view bytes(const std::string& name) const;

  Dims numbers(const std::string& name) const;
  std::vector<float> reals(const std::string& name) const;  ///< Of a vector of floats, or of one float.
  std::vector<std::string> strings(const std::string& name) const;
  std::vector<Table> tables(const std::string& name) const;

  /// Invalid if it is absent.
  Table table(const std::string& name) const;

  /// The table in a union. Invalid if it is absent, or of a type that the schema lacks.
  Table union_table(const std::string& name) const;

  /// Those of the table in a union. There are none if it is absent, or of a type that the schema lacks.
  std::vector<Field> union_fields(const std::string& name) const;

 private:
  const flatbuffers::FieldDef& field(const std::string& name) const;
  void verify(bool sound, const std::string& name) const;

  template <class T>
  Dim scalar(const flatbuffers::FieldDef& field) const;
  template <class T>
  const T* pointer(const std::string& name) const;
  template <class T>
  const auto* vector(const std::string& name) const;

  FlatBuffer::State* buffer_;
  const flatbuffers::StructDef* type_;
  const flatbuffers::Table* data_;
};

}  // namespace qref
