#include "loaders/onnx/operators/parameters.h"

#include "graph/expressions.h"
#include "tensor/elements.h"
#include "tensor/error.h"

namespace qref::onnx {

Value as_scalar(std::string_view role, Value x) {
  if (!x) return x;
  require(x.size() == 1, "{} has shape {}, expected one element", role, x.shape());
  return reshape(x, {});
}

Dims known_list(std::string_view role, Value x) {
  // Exporters write a list of one as a scalar, and every runtime takes it.
  require(x.rank() <= 1, "{} has shape {}, expected one axis", role, x.shape());
  return known_integers(x);
}

std::optional<Dims> list_parameter(const Lowering& op, const OnnxNode& node, std::string_view name, Dim input) {
  if (node.has(name)) return node.integers(name);
  if (const Value list = op.optional_input(input)) return known_list(name, list);
  return std::nullopt;
}

Dims resolve_axes(Dims axes, Dim rank) {
  std::vector<bool> named(rank);
  for (Dim& axis : axes) {
    axis = resolve_axis(axis, rank);
    require(!named[axis], "axis {} is named twice", axis);
    named[axis] = true;
  }
  return axes;
}

Value int64_scalar(const Lowering& op, Dim value) {
  return op.constant(tensor_of_integers(ElementType::int64, {}, {value}));
}

void require_rank(std::string_view role, Value x, Dim rank) {
  require(x.rank() == rank, "{} has shape {}, expected rank {}", role, x.shape(), rank);
}

void require_rank_from(std::string_view role, Value x, Dim least) {
  require(x.rank() >= least, "{} has shape {}, expected rank {} or more", role, x.shape(), least);
}

}  // namespace qref::onnx
