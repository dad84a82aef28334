// What each operator takes and gives, as the specification's tables of arguments and supported types have it.
#pragma once

#include <cstdint>
#include <limits>
#include <string_view>
#include <vector>

#include "loaders/tosa/source.h"

namespace qref::tosa {

class Op;

/// One bit for each element type.
using TypeSet = std::uint32_t;

constexpr TypeSet only(ElementType type) { return TypeSet{1} << static_cast<int>(type); }

inline constexpr TypeSet kBool = only(ElementType::boolean);
inline constexpr TypeSet kInt4 = only(ElementType::int4);
inline constexpr TypeSet kInt8 = only(ElementType::int8);
inline constexpr TypeSet kInt16 = only(ElementType::int16);
inline constexpr TypeSet kInt32 = only(ElementType::int32);
inline constexpr TypeSet kInt48 = only(ElementType::int48);
inline constexpr TypeSet kUint8 = only(ElementType::uint8);
inline constexpr TypeSet kUint16 = only(ElementType::uint16);
inline constexpr TypeSet kShape = only(kShapeType);
inline constexpr TypeSet kFp16 = only(ElementType::float16);
inline constexpr TypeSet kBf16 = only(ElementType::bfloat16);
inline constexpr TypeSet kFp32 = only(ElementType::float32);
inline constexpr TypeSet kFp8 = only(ElementType::float8e4m3fn) | only(ElementType::float8e5m2);
inline constexpr TypeSet kIntegers = kInt8 | kInt16 | kInt32;
inline constexpr TypeSet kFloats = kFp16 | kBf16 | kFp32;
inline constexpr TypeSet kData = kBool | kIntegers | kFloats | kFp8;
inline constexpr TypeSet kAsInput = 0;

/// The versions that have a combination of types.
enum class Era { always, before_1_0, from_1_0, draft };

/// Supported combinations: any input type here, with any weight type and any output type.
struct Mode {
  TypeSet input;
  TypeSet output = kAsInput;
  TypeSet weight = kAsInput;
  Era era = Era::always;
};

/// Which type an operand has: one of the three that a Mode names, or a fixed one.
enum class TypeOf { input, weight, output, condition, index, shift, shape, multiplier };

inline constexpr Dim kAnyRank = std::numeric_limits<Dim>::max();

struct Operand {
  std::string_view name;
  TypeOf type = TypeOf::input;
  Dim min_rank = 0;
  Dim max_rank = kAnyRank;
};

constexpr Operand ranked(Dim rank, std::string_view name, TypeOf type = TypeOf::input) {
  return {name, type, rank, rank};
}

/// An input of rank 1 or more.
inline constexpr Operand kArray{"input", TypeOf::input, 1};

struct Signature {
  std::string_view name;
  void (*lower)(Op&);
  std::vector<Mode> modes;
  std::vector<Operand> operands = {{"input"}};
  /// Vectors that follow the operands from 1.0, and are attributes before.
  std::vector<Operand> parameters = {};
  Dim output_count = 1;
  bool repeats = false;  ///< It takes its one operand any number of times.
};

using Signatures = std::vector<Signature>;

// One for each family of operators, beside its lowerings.
Signatures conversion_operators();
Signatures elementwise_operators();
Signatures layout_operators();
Signatures tensor_operators();

const Signatures& all_signatures();
const Signature* find_signature(std::string_view name);

/// The types of one operation.
struct Types {
  ElementType input = ElementType::undefined;
  ElementType weight = ElementType::undefined;
  ElementType output = ElementType::undefined;
};

using Declarations = std::vector<const TensorInfo*>;

/// Checks the number and the types of an operation's operands and results.
Types check_signature(const Signature& signature, Version version, const Declarations& inputs,
                      const Declarations& outputs);

}  // namespace qref::tosa
