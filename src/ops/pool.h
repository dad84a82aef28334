// Pooling.
#pragma once

#include "ops/elementwise.h"
#include "ops/operator.h"
#include "ops/window.h"

namespace qref::ops {

/// (x [N, spatial..., C]): combines each window's elements inside the image, as Reduce does.
/// An average is this sum divided by window_counts().
struct Pool {
  static constexpr Traits kTraits{.name = "Pool"};
  Binary::Function function;  ///< add, or a maximum or minimum.
  Window window;
  ElementType type;

  Specs infer(InputSpecs in) const;
  double work(InputSpecs in, InputSpecs out) const;
  void run(Inputs in, Outputs out) const;
};

/// (x [N, spatial..., C]), float32: as Pool's sum, but rounded to float32 after every addition.
struct StepwiseSum {
  static constexpr Traits kTraits{.name = "StepwiseSum", .may_fail = false};
  Window window;

  Specs infer(InputSpecs in) const;
  double work(InputSpecs in, InputSpecs out) const;
  void run(Inputs in, Outputs out) const;
};

/// (x [N, spatial..., C]) -> int64: the row-major position, among the spatial axes, of each window's first maximum.
/// A NaN beats every number, and a window with nothing inside the image gives -1.
struct ArgMaxPool {
  static constexpr Traits kTraits{.name = "ArgMaxPool", .may_fail = false};
  Window window;

  Specs infer(InputSpecs in) const;
  double work(InputSpecs in, InputSpecs out) const;
  void run(Inputs in, Outputs out) const;
};

}  // namespace qref::ops
