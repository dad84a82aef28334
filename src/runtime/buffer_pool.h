// The memory of a run's tensors.
#pragma once

#include <memory>

#include "qref/tensor.h"
#include "tensor/shape.h"

namespace qref {

/// A tensor's memory comes back here when its last copy goes, on any thread, and serves a later tensor.
class BufferPool {
 public:
  explicit BufferPool(Dim limit_bytes);

  /// Unsupported if it would take the tensors in use past the limit.
  Tensor allocate(const Spec& spec);

  /// Frees the idle memory that no tensor has used since the last call.
  void trim();

 private:
  struct Shelf;
  std::shared_ptr<Shelf> shelf_;
};

}  // namespace qref
