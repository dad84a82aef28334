// The table of NNAPI operations: for each, the operands that it takes and the function that lowers it.
#pragma once

#include <initializer_list>
#include <string_view>
#include <vector>

#include "qref/nnapi.h"

namespace qref::nnapi {

class Declaration;
class Op;

/// A set of operand types.
class Types {
 public:
  constexpr Types() = default;
  constexpr Types(OperandType type) : bits_(1U << static_cast<unsigned>(type)) {}

  constexpr Types operator|(Types other) const {
    other.bits_ |= bits_;
    return other;
  }
  constexpr bool has(OperandType type) const { return (bits_ & Types(type).bits_) != 0; }

 private:
  unsigned bits_ = 0;
};

inline constexpr Types kFloats = Types(OperandType::TENSOR_FLOAT32) | OperandType::TENSOR_FLOAT16;
inline constexpr Types kUint8 = OperandType::TENSOR_QUANT8_ASYMM;
inline constexpr Types kInt8 = OperandType::TENSOR_QUANT8_ASYMM_SIGNED;
inline constexpr Types kQuant8 = kUint8 | kInt8;
inline constexpr Types kInt32 = OperandType::TENSOR_INT32;
inline constexpr Types kBool = OperandType::TENSOR_BOOL8;
inline constexpr Types kReals = kFloats | kQuant8;
inline constexpr Types kNumbers = kReals | kInt32;

/// One signature of an operation. An operation may have several rows, and takes the first that its operands fit.
///
/// `operands` lists the inputs, "->", and the outputs, as in "x:T beta:F | axis -> y:T". Each word is one of:
///
///   name:TYPE     An operand. With no ":TYPE" it is an INT32. TYPE may list choices, as A/B.
///   name?:TYPE    An input that may be omitted.
///   name*:TYPE    Any number of operands. At most one such word may stand on each side.
///   |             The inputs, or the outputs, may end here.
///
/// A TYPE is one of NNAPI's, or:
///
///   T        The type of the first operand so marked, which must be one of `types`.
///   F        The scalar FLOAT16 if T is TENSOR_FLOAT16, and otherwise FLOAT32.
///   ELEMENT  The scalar that holds one element of T: F if T is a float, and otherwise INT32.
///   BIAS     T if that is a float, and otherwise TENSOR_INT32.
///   FILTER   T, or TENSOR_QUANT8_SYMM_PER_CHANNEL if T is quantized.
///   BOX      T if that is a float, and otherwise TENSOR_QUANT16_ASYMM.
///   ANCHOR   T if that is a float, and otherwise TENSOR_QUANT16_SYMM.
///   ANY      Any type but SUBGRAPH.
struct Row {
  OperationType type;
  Types types;
  std::string_view operands;
  void (*lower)(Op&);                           ///< Null if this build lacks what it needs.
  int max_rank = 0;                             ///< Of the inputs marked T. 0 for no limit.
  void (*check)(const Declaration&) = nullptr;  ///< Further rules that need no shapes. It always runs at load.
};

using Rows = std::vector<Row>;

// Each family is one file.
// Each family is a file of that name.
Rows arithmetic_rows();
Rows control_flow_rows();
Rows detection_rows();
Rows function_rows();
Rows hashing_rows();
Rows image_rows();
Rows lookup_rows();
Rows movement_rows();
Rows product_rows();
Rows quantized_lstm_rows();
Rows recurrent_rows();
Rows reduction_rows();
Rows regions_rows();

/// An operation's rows, in the order of its family's list.
const Rows& rows_of(OperationType type);

}  // namespace qref::nnapi
