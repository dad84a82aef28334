#include "loaders/webnn/field.h"

#include "tensor/error.h"

namespace qref::webnn {

const Field* Field::find(std::string_view field) const {
  for (const Field& part : parts) {
    if (part.name == field) return &part;
  }
  return nullptr;
}

const Field& Field::operator[](std::string_view field) const {
  const Field* part = find(field);
  if (part == nullptr) invalid("{} has no field {}", name, field);
  return *part;
}

Dims Field::integers() const {
  Dims values;
  values.reserve(parts.size());
  for (const Field& part : parts) values.push_back(part.integer());
  return values;
}

void Field::check_complete() const {
  if (!fault.empty()) fail(Verdict::invalid, fault, place);
  for (const Field& part : parts) part.check_complete();
}

}  // namespace qref::webnn
