// Operators that move elements without reading them. Each takes any type.
#pragma once

#include "ops/operator.h"

namespace qref::ops {

/// (x): the same elements in another shape.
struct Reshape {
  static constexpr Traits kTraits{.name = "Reshape", .may_fail = false};
  Shape shape;

  Specs infer(InputSpecs in) const;
  static constexpr auto work = linear_work;
  void run(Inputs in, Outputs out) const;
};

/// (x): the same bits as another type of the same width.
struct Bitcast {
  static constexpr Traits kTraits{.name = "Bitcast", .elementwise = true, .may_fail = false};
  ElementType type;

  Specs infer(InputSpecs in) const;
  static constexpr auto work = linear_work;
  void run(Inputs in, Outputs out) const;
};

/// (x): axis i of the result is axis permutation[i] of x.
struct Transpose {
  static constexpr Traits kTraits{.name = "Transpose", .may_fail = false};
  Dims permutation;

  Specs infer(InputSpecs in) const;
  static constexpr auto work = linear_work;
  void run(Inputs in, Outputs out) const;
};

/// (x): y[i] = x[start + i * step] on each axis, for i below `shape`. A step may be negative.
struct Slice {
  static constexpr Traits kTraits{.name = "Slice", .may_fail = false};
  Dims start;
  Dims step;
  Shape shape;

  Specs infer(InputSpecs in) const;
  static constexpr auto work = linear_work;
  void run(Inputs in, Outputs out) const;
};

/// (x): stretched to `shape` by NumPy's rule.
struct Broadcast {
  static constexpr Traits kTraits{.name = "Broadcast", .may_fail = false};
  Shape shape;

  Specs infer(InputSpecs in) const;
  static constexpr auto work = linear_work;
  void run(Inputs in, Outputs out) const;
};

/// (x): y[i] = x[i mod extent] on each axis. A multiple may be 0.
struct Tile {
  static constexpr Traits kTraits{.name = "Tile", .may_fail = false};
  Dims multiples;

  Specs infer(InputSpecs in) const;
  static constexpr auto work = linear_work;
  void run(Inputs in, Outputs out) const;
};

/// (x...): joined along `axis`.
struct Concat {
  static constexpr Traits kTraits{.name = "Concat", .may_fail = false};
  Dim axis = 0;

  Specs infer(InputSpecs in) const;
  static constexpr auto work = linear_work;
  void run(Inputs in, Outputs out) const;
};

/// (x, fill?): `before` and `after` more elements on each axis; a negative count removes some first.
/// `fill` is one element of x's type, and zero if absent.
struct Pad {
  static constexpr Traits kTraits{.name = "Pad", .may_fail = false};
  enum Mode {
    constant,   ///< f f | a b c | f f
    edge,       ///< a a | a b c | c c
    reflect,    ///< c b | a b c | b a
    symmetric,  ///< b a | a b c | c b
    wrap,       ///< b c | a b c | a b
  };
  Dims before;
  Dims after;
  Mode mode = constant;

  Specs infer(InputSpecs in) const;
  static constexpr auto work = linear_work;
  void run(Inputs in, Outputs out) const;
};

/// (condition, a, b): a where the bool condition holds, and otherwise b. All three broadcast.
struct Select {
  static constexpr Traits kTraits{.name = "Select", .elementwise = true, .may_fail = false};

  Specs infer(InputSpecs in) const;
  static constexpr auto work = linear_work;
  void run(Inputs in, Outputs out) const;
};

}  // namespace qref::ops
