#include "loaders/tflite/file/sparse.h"

#include <algorithm>
#include <cstring>

#include "tensor/elements.h"
#include "tensor/error.h"

namespace qref::tflite {
namespace {

// An axis of the blocked tensor, and the distance between its neighbours in the dense one.
struct Axis {
  Dim extent;
  Dim stride;
};

// First the tensor's own axes, counted in blocks. Then, for each entry of block_map, that axis within a block.
std::vector<Axis> blocked_axes(const Shape& shape, const Dims& block_map, const Dims& order,
                               const std::vector<Table>& levels) {
  const Dims strides = strides_of(shape);
  std::vector<Axis> axes;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) axes.push_back({shape[axis], strides[axis]});
  for (const Dim axis : block_map) {
    require(0 <= axis && axis < std::ssize(shape), "block_map is {}, expected axes below {}", block_map, shape.size());
    const Dim block = levels[std::ranges::find(order, std::ssize(axes)) - order.begin()].number("dense_size");
    const Axis whole = axes[axis];
    require(block > 0 && whole.extent % block == 0, "blocks of {} do not fill axis {} of {}", block, axis, shape);
    axes[axis] = {whole.extent / block, whole.stride * block};
    axes.push_back({block, whole.stride});
  }
  return axes;
}

Dims index_vector(const Table& level, const std::string& name) {
  const std::vector<Field> fields = level.union_fields(name);
  require(!fields.empty(), "a compressed axis has no {}", name);
  Dims values = fields[0].numbers;
  for (const char byte : fields[0].text) values.push_back(static_cast<unsigned char>(byte));
  return values;
}

// From where each stored slice starts in the dense tensor, to where each of its stored parts along `axis` does.
Dims descend(const Dims& starts, const Axis& axis, const Table& level) {
  Dims parts;
  if (level.enumerator("format") == "DENSE") {
    for (const Dim start : starts) {
      for (Dim i = 0; i < axis.extent; ++i) parts.push_back(start + i * axis.stride);
    }
    return parts;
  }
  const Dims segments = index_vector(level, "array_segments");
  const Dims indices = index_vector(level, "array_indices");
  require(segments.size() > starts.size() && segments[0] == 0,
          "array_segments has {} entries, expected {} that start at 0", segments.size(), starts.size() + 1);
  for (std::size_t k = 0; k < starts.size(); ++k) {
    const Dim first = segments[k];
    const Dim last = segments[k + 1];
    require(first <= last && last <= std::ssize(indices) && last - first <= axis.extent,
            "a segment runs from {} to {}, expected at most {} of the {} array_indices", first, last, axis.extent,
            indices.size());
    for (Dim i = first; i < last; ++i) {
      require(0 <= indices[i] && indices[i] < axis.extent, "array_indices has {}, expected an index below {}",
              indices[i], axis.extent);
      parts.push_back(starts[k] + indices[i] * axis.stride);
    }
  }
  return parts;
}

}  // namespace

Tensor densified(const Spec& spec, const Table& sparsity, std::string_view stored) {
  if (element_count(spec.shape) == 0) return allocate(spec.type, spec.shape);
  const Dims order = sparsity.numbers("traversal_order");
  const Dims block_map = sparsity.numbers("block_map");
  const std::vector<Table> levels = sparsity.tables("dim_metadata");
  require(std::ssize(block_map) <= spec.rank(), "block_map has {} entries, expected at most {}", block_map.size(),
          spec.rank());
  const Dim depth = spec.rank() + std::ssize(block_map);
  require(std::ranges::is_permutation(order, iota(depth)) && std::ssize(levels) == depth,
          "traversal_order is {} with {} dim_metadata, expected an order of {} axes and as many", order, levels.size(),
          depth);

  const std::vector<Axis> axes = blocked_axes(spec.shape, block_map, order, levels);
  Dims positions{0};
  for (Dim level = 0; level < depth; ++level) positions = descend(positions, axes[order[level]], levels[level]);

  const Shape count{std::ssize(positions)};
  require(packed_size(spec.type, count) <= std::ssize(stored), "its buffer has {} bytes, too few for {} elements",
          stored.size(), count[0]);
  const Tensor elements = unpack(spec.type, count, stored);
  Tensor dense = allocate(spec.type, spec.shape);
  std::memset(writable(dense), 0, dense.byte_size());
  const std::size_t width = element_size(spec.type);
  for (std::size_t k = 0; k < positions.size(); ++k) {
    std::memcpy(writable(dense) + positions[k] * width, elements.data<std::byte>() + k * width, width);
  }
  return dense;
}

}  // namespace qref::tflite
