// The map file, which says how a device stores tensors, and the index of a dump, which is one too.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "qref/options.h"
#include "tensor/shape.h"
#include "verify/dump/dump_scales.h"
#include "verify/dump/file_form.h"

namespace qref {

/// How one file holds one tensor. As constructed, it holds it as the model has it.
struct MapEntry {
  std::string file;
  std::string tensor;
  ElementType type = ElementType::undefined;
  std::optional<FileForm> form;
  std::optional<Shape> tensor_shape;  ///< For a tensor whose shape the model leaves open.
  std::optional<Shape> flat_shape;    ///< The same, but only if a flat file leaves it open too.
  std::optional<Dims> axes;           ///< Axis i of the file is axis axes[i] of the tensor.
  Dim channel_multiple = 1;           ///< The channel axis is padded to a multiple of this.
  Dim channel_axis = -1;              ///< Of the file. A negative one counts from the end.

  bool rearranges() const { return axes || channel_multiple != 1; }

  /// The shape in the file of a tensor of this shape.
  Shape stored_shape(const Shape& shape) const;

  /// A tensor as the file holds it, and back. Padding is written as zero and not read.
  Tensor store(const Tensor& value) const;
  Tensor load(const Tensor& stored, const Shape& shape) const;
};

/// Whether a JSON file is meant as a map.
bool lists_tensors(const std::string& path, const Limits& limits);

std::vector<MapEntry> read_map(const std::string& path, const Limits& limits);

struct IndexEntry {
  MapEntry entry;
  Spec spec;
  std::optional<TensorScales> scales;
};
std::string index_text(const std::vector<IndexEntry>& entries);

}  // namespace qref
