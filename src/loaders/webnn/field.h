// A mojom value, freed of MojoLPM's wrappers.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "loaders/webnn/schema.h"
#include "qref/status.h"
#include "tensor/shape.h"

namespace qref::webnn {

/// What the text leaves out is null if it may be, and otherwise zero, false or empty.
struct Field {
  std::string_view name;  ///< As in the schema: see Member::name.
  Role role = Role::none;
  Place place;
  bool null = false;
  std::string fault;  ///< Why Chromium could not build this value, if it could not.

  /// A bool is 0 or 1, and an enum is its name. Only a uint64 is unsigned.
  std::variant<std::int64_t, std::uint64_t, double, std::string> scalar;

  /// All the fields of a struct, the one alternative of a union, or the elements of an array.
  std::vector<Field> parts;

  explicit operator bool() const { return !null; }

  /// A struct's field. find() gives a null pointer if there is no such field.
  const Field& operator[](std::string_view field) const;
  const Field* find(std::string_view field) const;

  const Field& alternative() const { return parts.at(0); }

  Dim integer() const { return std::get<std::int64_t>(scalar); }
  bool flag() const { return integer() != 0; }
  double real() const { return std::get<double>(scalar); }
  const std::string& word() const { return std::get<std::string>(scalar); }  ///< A string, or an enum such as "kAdd".
  Dims integers() const;

  /// Invalid if this or any part of it has a fault.
  void check_complete() const;
};

}  // namespace qref::webnn
