#include "qref/tensor.h"

#include <cstring>

#include "tensor/boundary.h"
#include "tensor/elements.h"
#include "tensor/error.h"

namespace qref {
namespace {

void check_buffer(const Spec& spec, const void* data, std::size_t byte_size) {
  if (element_size(spec.type) == 0) usage_error("a tensor needs an element type");
  for (const Dim extent : spec.shape) {
    if (extent < 0) usage_error("shape {} has a negative extent", spec.shape);
  }
  const Dim needed = checked_multiply(element_count(spec.shape), static_cast<Dim>(element_size(spec.type)));
  if (std::cmp_not_equal(byte_size, needed)) {
    usage_error("the buffer has {} bytes, expected {} for {}", byte_size, needed, spec);
  }
  if (data == nullptr && needed > 0) usage_error("the buffer for {} is null", spec);
}

}  // namespace

Tensor::Tensor(ElementType type, Shape shape, std::shared_ptr<const void> elements) noexcept
    : type_(type), shape_(std::move(shape)), elements_(std::move(elements)) {
  std::uint64_t count = 1;  // Unsigned, so that a shape that no memory could hold is harmless until it is checked.
  for (const Dim extent : shape_) count *= static_cast<std::uint64_t>(extent);
  size_ = static_cast<Dim>(count);
}

Result<Tensor> Tensor::view(ElementType type, Shape shape, const void* data, std::size_t byte_size) noexcept {
  return guarded([&] {
    check_buffer({type, shape}, data, byte_size);
    if (reinterpret_cast<std::uintptr_t>(data) % element_size(type) != 0) {
      usage_error("the buffer is not aligned to the {} bytes of {}", element_size(type), type);
    }
    return Tensor(type, std::move(shape), std::shared_ptr<const void>(std::shared_ptr<void>(), data));
  });
}

Result<Tensor> Tensor::copy(ElementType type, Shape shape, const void* data, std::size_t byte_size) noexcept {
  return guarded([&] {
    check_buffer({type, shape}, data, byte_size);
    Tensor tensor = allocate(type, std::move(shape));
    if (byte_size > 0) std::memcpy(writable(tensor), data, byte_size);
    return tensor;
  });
}

std::string describe(const TensorInfo& info) {
  const char* type = info.type == ElementType::undefined ? "any type" : to_string(info.type);
  if (!info.shape) return text("{} of any shape", type);
  std::vector<std::string> extents;
  for (std::size_t axis = 0; axis < info.shape->size(); ++axis) {
    const bool named = axis < info.extent_names.size() && !info.extent_names[axis].empty();
    const Dim extent = (*info.shape)[axis];
    extents.push_back(extent != kUnknownExtent ? text("{}", extent) : named ? info.extent_names[axis] : "?");
  }
  return text("{} [{}]", type, extents);
}

}  // namespace qref
