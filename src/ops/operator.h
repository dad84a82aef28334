// What an IR operator is: a struct of attributes with its traits, a shape rule, a cost and a plain kernel.
//
//   struct Tile {
//     static constexpr Traits kTraits{.name = "Tile"};
//     Dims multiples;
//     Specs infer(InputSpecs in) const;          // Checks the operands' types and shapes, and gives the results'.
//     static constexpr auto work = linear_work;  // What a run counts against Limits::work.
//     void run(Inputs in, Outputs out) const;    // Fills the results, which are allocated already.
//   };
//
// An operator whose time grows faster than its operands and results has `double work(InputSpecs in, InputSpecs out)
// const`, which adds its terms to linear_work(). Counts are in binary64, so that they cannot overflow.
//
// The comment on an operator starts with its operands: in "(x, low?)" the second may be absent, but keeps its position.
// A kernel checks only what depends on the data. An operator whose result shapes depend on the data has
// `std::vector<Tensor> evaluate(Inputs in) const` and `Dim work(Inputs in) const` in place of the three members above.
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

/// An extent, and the number of elements, as work counts them. An extent of 0 counts as 1, because a kernel may still
/// loop over the other axes of an empty tensor. An absent operand has no elements.
double counted_extent(const Spec& spec, Dim axis);
double counted_elements(const Spec& spec);

/// The work of an operator that takes a bounded time for each element: the elements of its operands and results.
double linear_work(InputSpecs in, InputSpecs out);

/// Holds an operator of any type.
class Operator {
 public:
  template <class Op>
  explicit Operator(Op op) : op_(std::make_shared<const Op>(std::move(op))), table_(&kTable<Op>) {}

  const Traits& traits() const { return table_->traits; }
  Specs infer(InputSpecs in) const { return table_->infer(op_.get(), in); }
  double work(InputSpecs in, InputSpecs out) const { return table_->work(op_.get(), in, out); }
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
    double (*work)(const void*, InputSpecs, InputSpecs);
    void (*run)(const void*, Inputs, Outputs);
  };

  template <class Op>
  static constexpr Table kTable{
      Op::kTraits,
      [](const void* op, InputSpecs in) { return static_cast<const Op*>(op)->infer(in); },
      [](const void* op, InputSpecs in, InputSpecs out) { return static_cast<const Op*>(op)->work(in, out); },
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
