#include "loaders/onnx/graph/node.h"

#include "loaders/onnx/file/tensor_proto.h"
#include "loaders/onnx/graph/signature.h"
#include "tensor/error.h"

namespace qref::onnx {
namespace {

const Attribute& get(const OnnxNode& node, std::string_view name) {
  const auto found = node.attributes.find(name);
  require(found != node.attributes.end(), "attribute {} is required", name);
  return *found->second;
}

}  // namespace

Dim OnnxNode::integer(std::string_view name) const { return get(*this, name).integers.at(0); }

Dim OnnxNode::integer(std::string_view name, Dim otherwise) const { return has(name) ? integer(name) : otherwise; }

bool OnnxNode::flag(std::string_view name, bool otherwise) const { return has(name) ? integer(name) != 0 : otherwise; }

double OnnxNode::real(std::string_view name) const { return get(*this, name).floats.at(0); }

double OnnxNode::real(std::string_view name, float otherwise) const { return has(name) ? real(name) : otherwise; }

std::string OnnxNode::string(std::string_view name, std::string_view otherwise) const {
  return has(name) ? get(*this, name).strings.at(0) : std::string(otherwise);
}

Dims OnnxNode::integers(std::string_view name, Dims otherwise) const {
  if (!has(name)) return otherwise;
  return get(*this, name).integers;
}

std::vector<double> OnnxNode::reals(std::string_view name) const {
  return has(name) ? get(*this, name).floats : std::vector<double>{};
}

std::vector<std::string> OnnxNode::strings(std::string_view name) const {
  return has(name) ? get(*this, name).strings : std::vector<std::string>{};
}

Tensor OnnxNode::tensor(std::string_view name) const { return has(name) ? get(*this, name).tensor : Tensor{}; }

ElementType OnnxNode::element_type(std::string_view name, ElementType otherwise) const {
  const Dim number = integer(name, 0);
  return number == 0 ? otherwise : element_type_numbered(number);
}

void OnnxNode::check_output_type(Dim index, ElementType type) const {
  ElementTypes outputs(index + 1, ElementType::undefined);
  outputs[index] = type;
  signature->check_types({}, outputs);
}

}  // namespace qref::onnx
