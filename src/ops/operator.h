// What an IR operator is: a struct of attributes with its traits, one shape rule and one plain kernel.
//
//   struct Tile {
//     static constexpr Traits kTraits{.name = "Tile"};
//     Dims multiples;
//     Specs infer(InputSpecs in) const;        // Checks the operands' types and shapes, and gives the results'.
//     void run(Inputs in, Outputs out) const;  // Fills the results, which are allocated already.
//   };
//
// An operator always gets all of its operands, some perhaps absent. A kernel checks only what depends on the data.
// One whose result shapes depend on the data has `std::vector<Tensor> evaluate(Inputs in) const` instead of both.
#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "qref/tensor.h"
#include "tensor/shape.h"

namespace qref::ops {

using Specs = std::vector<Spec>;
using InputSpecs = std::span<const Spec>;
using Inputs = std::span<const Tensor>;
using Outputs = std::span<const Tensor>;

struct Traits {
  std::string_view name;
  /// Each result element depends only on the operands' elements at that place, after broadcasting.
  bool elementwise = false;
  /// The kernel can give a verdict, so it runs even if nothing reads its results.
  bool may_fail = true;
};

/// Any operator.
class Operator {
 public:
  template <class Op>
  explicit Operator(Op op) : op_(std::make_shared<const Op>(std::move(op))), table_(&kTable<Op>) {}

  const Traits& traits() const { return table_->traits; }
  Specs infer(InputSpecs in) const { return table_->infer(op_.get(), in); }
  void run(Inputs in, Outputs out) const { table_->run(op_.get(), in, out); }

  /// The attributes if this is an Op, and otherwise null.
  template <class Op>
  const Op* as() const {
    return table_ == &kTable<Op> ? static_cast<const Op*>(op_.get()) : nullptr;
  }

  /// Applies the shape rule, allocates the results and runs the plain kernel.
  std::vector<Tensor> evaluate(Inputs in) const;

 private:
  struct Table {
    Traits traits;
    Specs (*infer)(const void*, InputSpecs);
    void (*run)(const void*, Inputs, Outputs);
  };

  template <class Op>
  static constexpr Table kTable{
      Op::kTraits,
      [](const void* op, InputSpecs in) { return static_cast<const Op*>(op)->infer(in); },
      [](const void* op, Inputs in, Outputs out) { static_cast<const Op*>(op)->run(in, out); },
  };

  std::shared_ptr<const void> op_;
  const Table* table_;
};

/// For shape rules: invalid unless 0 <= axis < rank.
void check_axis(Dim axis, Dim rank);

/// For shape rules: invalid unless the two have one element type.
void check_same_type(const Spec& a, const Spec& b);

/// For shape rules: invalid unless `operand` is absent or broadcasts to `shape`.
void check_broadcasts(std::string_view role, const Spec& operand, const Shape& shape);

}  // namespace qref::ops
