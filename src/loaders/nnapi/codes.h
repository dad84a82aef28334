// What NNAPI's numeric codes stand for. A number that is no code is invalid.
#pragma once

#include <optional>
#include <string_view>

#include "qref/nnapi.h"

namespace qref::nnapi {

inline constexpr int kOperationCount = 106;

struct TypeFacts {
  enum Kind { scalar, plain, symmetric, asymmetric, per_channel };
  std::string_view name;
  ElementType element;
  Kind kind;

  /// With one scale for the whole tensor.
  bool is_quantized() const { return kind == symmetric || kind == asymmetric; }
};

const TypeFacts& facts(OperandType type);

std::string_view name_of(OperandType type);
std::string_view name_of(Lifetime lifetime);
std::string_view name_of(OperationType type);

std::optional<OperandType> operand_type_named(std::string_view name);

}  // namespace qref::nnapi
