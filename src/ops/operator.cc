#include "ops/operator.h"

#include <algorithm>

#include "tensor/elements.h"
#include "tensor/error.h"

namespace qref::ops {

double counted_extent(const Spec& spec, Dim axis) { return static_cast<double>(std::max<Dim>(spec.dim(axis), 1)); }

double counted_elements(const Spec& spec) {
  double count = spec ? 1 : 0;
  for (Dim axis = 0; axis < spec.rank(); ++axis) count *= counted_extent(spec, axis);
  return count;
}

double linear_work(InputSpecs in, InputSpecs out) {
  double work = 0;
  for (const Spec& operand : in) work += counted_elements(operand);
  for (const Spec& result : out) work += counted_elements(result);
  return work;
}

std::vector<Tensor> Operator::evaluate(Inputs in) const {
  Specs specs;
  for (const Tensor& operand : in) specs.push_back(spec_of(operand));
  std::vector<Tensor> out;
  for (Spec& result : infer(specs)) out.push_back(allocate(result.type, std::move(result.shape)));
  run(in, out);
  return out;
}

void check_axis(Dim axis, Dim rank) {
  require(0 <= axis && axis < rank, "axis is {}, expected at least 0 and less than the rank, {}", axis, rank);
}

void check_same_type(const Spec& a, const Spec& b) {
  require(a.type == b.type, "operands have types {} and {}, expected one type", a.type, b.type);
}

void check_broadcasts(std::string_view role, const Spec& operand, const Shape& shape) {
  require(!operand || broadcasts_to(operand.shape, shape), "{} has shape {}, expected one that broadcasts to {}", role,
          operand.shape, shape);
}

}  // namespace qref::ops
