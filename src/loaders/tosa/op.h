// One operation as its lowering sees it, the same in every version.
#pragma once

#include <string>
#include <string_view>

#include "graph/expressions.h"
#include "graph/lowering.h"
#include "loaders/common/latitude.h"
#include "loaders/tosa/level.h"
#include "loaders/tosa/signature.h"
#include "tensor/element_type.h"
#include "tensor/error.h"

namespace qref::tosa {

/// What an operation's lowering keeps of the file.
struct Statement {
  const Signature* signature;
  Version version;
  Level level;
  Attributes attributes;
  Tensor value;  ///< Of a constant.
  Types types;   ///< As the file states them, whatever the variant.
  Variant variant;
};

/// The operands' number, types and ranks are those of the signature. A name is that of a field of the attribute, or of
/// one of the signature's parameters, wherever this version keeps it.
class Op {
 public:
  Op(Lowering& lowering, const Statement& statement);

  Lowering& lowering() const { return lowering_; }
  Version version() const { return statement_.version; }
  const Level& level() const { return statement_.level; }
  Variant variant() const { return statement_.variant; }
  const Types& stated_types() const { return statement_.types; }
  const Tensor& constant_value() const { return statement_.value; }

  Value input(Dim index = 0) const { return lowering_.input(index); }
  ElementType output_type() const { return lowering_.declared_output(0).type; }
  void set_output(Value value, Dim index = 0) const;

  /// Invalid unless the first output is declared so. For a lowering whose own work grows with its output.
  void check_output_shape(const Shape& shape) const;

  bool has(std::string_view name) const { return statement_.attributes.find(name) != nullptr; }
  Dims integers(std::string_view name) const;
  Dims integers(std::string_view name, Dim count) const;
  Dim integer(std::string_view name) const { return integers(name, 1)[0]; }
  bool flag(std::string_view name) const { return integer(name) != 0; }

  /// An enumerator, which must be among `allowed`.
  std::string_view choice(std::string_view name, std::initializer_list<std::string_view> allowed) const;

  /// A parameter as a vector, whose elements may be known only in a run. Before 1.0 they must fit `type`.
  Value vector(std::string_view name, ElementType type) const;

  /// One element of the input's type.
  Value element(std::string_view name) const;

  /// The attribute `axis`, which must be below `rank`.
  Dim axis(Dim rank) const;

  /// The zero point of data of this type. It must be 0 unless that is int8.
  Dim zero_point(std::string_view name, ElementType type) const;

  /// Whether nan_mode is IGNORE.
  bool ignores_nan() const;

  /// A broken REQUIRE. It counts only if the operation runs, which one in a branch may never do.
  [[noreturn]] void unpredictable_if_run(std::string reason) const;

 private:
  /// Absent unless the parameter is an operand.
  Value operand(std::string_view name) const;

  Lowering& lowering_;
  const Statement& statement_;
};

}  // namespace qref::tosa
