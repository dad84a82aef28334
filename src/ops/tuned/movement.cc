// Twins of Tile, Broadcast, Pad and Transpose.
#include <cstring>

#include "ops/movement.h"
#include "ops/tuned/twins.h"
#include "tensor/elements.h"

namespace qref::tuned {
namespace {

struct TileAxis {
  Dim extent;
  Dim multiple;
  Dim in_stride;  ///< In bytes.
  Dim out_stride;
};

/// Copies are made of pieces of about this size, while those are still in the fastest cache.
constexpr Dim kPieceBytes = 8 << 10;

/// Fills `total` bytes with copies of the first `size`.
void repeat(std::byte* out, Dim size, Dim total) {
  for (Dim done = size; done < total; done += size) {
    if (done <= kPieceBytes) size = done;
    std::memcpy(out + done, out, std::min(size, total - done));
  }
}

void tile(std::span<const TileAxis> axes, const std::byte* x, std::byte* out) {
  const Dim extent = axes[0].extent;
  const Dim multiple = axes[0].multiple;
  const Dim in_stride = axes[0].in_stride;
  const Dim out_stride = axes[0].out_stride;
  const Dim period = extent * out_stride;
  const auto fill = [&](Dim first, Dim last) {
    if (axes.size() == 1) std::memcpy(out + first * out_stride, x + first * in_stride, (last - first) * in_stride);
    for (Dim i = first; i < last && axes.size() > 1; ++i)
      tile(axes.subspan(1), x + i * in_stride, out + i * out_stride);
  };
  if (period <= kPieceBytes) {
    fill(0, extent);
    repeat(out, period, period * multiple);
    return;
  }
  const Dim step = divide_up(kPieceBytes, out_stride);
  for (Dim first = 0; first < extent; first += step) {
    const Dim last = std::min(first + step, extent);
    fill(first, last);
    std::byte* const piece = out + first * out_stride;
    for (Dim copy = 1; copy < multiple; ++copy) std::memcpy(piece + copy * period, piece, (last - first) * out_stride);
  }
}

struct PadAxis {
  Dim extent;
  Dim before;
  Dim in_stride;  ///< In bytes.
  Dim out_stride;
};

/// Copies x to its place in the padded result.
void place(std::span<const PadAxis> axes, const std::byte* x, std::byte* out) {
  const auto [extent, before, in_stride, out_stride] = axes[0];
  if (axes.size() == 1) std::memcpy(out + before * out_stride, x, extent * in_stride);
  for (Dim i = 0; i < extent && axes.size() > 1; ++i)
    place(axes.subspan(1), x + i * in_stride, out + (before + i) * out_stride);
}

struct TransposeAxis {
  Dim extent;
  Dim in_stride;  ///< In bytes.
  Dim out_stride;
};

/// A transpose as a loop over `outer` of transposes of matrices, whose elements may be whole runs of x's.
struct Transposition {
  std::vector<TransposeAxis> outer;
  TransposeAxis rows{1, 0, 0};     ///< The result's last axis.
  TransposeAxis columns{1, 0, 0};  ///< x's last axis.
  Dim run;                         ///< In bytes.

  Transposition(const Spec& x, const Dims& permutation) : run(static_cast<Dim>(element_size(x.type))) {
    const Dims strides = strides_of(x.shape);
    for (const Dim axis : permutation) {
      const Dim extent = x.dim(axis);
      if (extent == 1) continue;
      if (outer.empty() || outer.back().in_stride != extent * strides[axis] * run) outer.push_back({.extent = 1});
      outer.back() = {outer.back().extent * extent, strides[axis] * run};
    }
    Dim stride = run;
    for (auto axis = outer.rbegin(); axis != outer.rend(); ++axis) {
      axis->out_stride = std::exchange(stride, stride * axis->extent);
    }
    const auto take = [&](auto axis) {
      const TransposeAxis taken = *axis;
      outer.erase(axis);
      return taken;
    };
    if (!outer.empty() && outer.back().in_stride == run) run *= take(outer.end() - 1).extent;
    if (outer.empty()) return;
    rows = take(outer.end() - 1);
    columns = take(std::ranges::find(outer, run, &TransposeAxis::in_stride));
  }

  void move_matrix(const Target& target, const std::byte* x, std::byte* out, Extent extent, Dim element) const {
    const Rows from{x, rows.in_stride};
    const Rows to{out, columns.out_stride};
    if (run == element) return target.transpose(from, to, extent, element);
    for (Dim c = 0; c < extent.columns; ++c) {
      for (Dim r = 0; r < extent.rows; ++r) std::memcpy(to[c] + r * run, from[r] + c * run, run);
    }
  }

  bool operator()(Context& context, Workers& workers, const Tensor& x, const Tensor& y) const {
    // Square blocks keep both sides in the cache. A narrow matrix gets blocks of the same area.
    constexpr Dim kSide = 64;
    const Dim height = kSide * divide_up(kSide, columns.extent);
    const Dim width = kSide * divide_up(kSide, rows.extent);
    const Dim across = divide_up(columns.extent, width);
    const Dim blocks = across * divide_up(rows.extent, height);
    const Dim matrices = static_cast<Dim>(x.byte_size()) / (rows.extent * columns.extent * run);
    const Dim cycles = static_cast<Dim>(x.byte_size()) / (matrices * blocks) / 4;
    return context.share(workers, matrices * blocks, cycles, [&](Dim first, Dim last, Scratch&) {
      for (Dim block = first; block < last; ++block) {
        const Dim r = block % blocks / across * height;
        const Dim c = block % across * width;
        const std::byte* from = x.data<std::byte>() + r * rows.in_stride + c * run;
        std::byte* to = writable(y) + c * columns.out_stride + r * run;
        Dim matrix = block / blocks;
        for (auto axis = outer.rbegin(); axis != outer.rend(); matrix /= axis->extent, ++axis) {
          from += matrix % axis->extent * axis->in_stride;
          to += matrix % axis->extent * axis->out_stride;
        }
        move_matrix(context.target, from, to, {std::min(height, rows.extent - r), std::min(width, columns.extent - c)},
                    static_cast<Dim>(element_size(x.type())));
      }
      return true;
    });
  }
};

}  // namespace

Twin tile_twin(const ops::Tile& op, const Slot& slot) {
  const Dims& multiples = op.multiples;
  // Innermost first. An axis that does not repeat is part of the one outside it.
  std::vector<TileAxis> axes{{static_cast<Dim>(element_size(slot.in[0].type)), 1, 1, 1}};
  for (Dim axis = std::ssize(multiples) - 1; axis >= 0; --axis) {
    const TileAxis inner = axes.back();
    if (inner.multiple != 1) {
      axes.push_back({1, 1, inner.in_stride * inner.extent, inner.out_stride * inner.extent * inner.multiple});
    }
    axes.back().extent *= slot.in[0].dim(axis);
    axes.back().multiple = multiples[axis];
  }
  std::ranges::reverse(axes);
  return {"Tile", [axes](ops::Inputs in, ops::Outputs out, Workers&) {
            tile(axes, in[0].data<std::byte>(), writable(out[0]));
            return true;
          }};
}

Twin pad_twin(const ops::Pad& op, const Slot& slot) {
  const Spec& x = slot.in[0];
  const auto size = static_cast<Dim>(element_size(x.type));
  const Dims in_strides = strides_of(x.shape);
  const Dims out_strides = strides_of(slot.out[0].shape);
  // The axes after the last one that is padded are copied as one run.
  std::vector<PadAxis> axes;
  for (Dim axis = 0; axis < x.rank(); ++axis) {
    axes.push_back({x.dim(axis), op.before[axis], in_strides[axis] * size, out_strides[axis] * size});
    if (in_strides[axis] == out_strides[axis]) break;
  }
  if (axes.empty()) return {};
  return {"Pad", [axes, size](ops::Inputs in, ops::Outputs out, Workers&) {
            std::byte* const y = writable(out[0]);
            in[1] ? std::memcpy(y, in[1].data(), size) : std::memset(y, 0, size);
            repeat(y, size, out[0].size() * size);
            place(axes, in[0].data<std::byte>(), y);
            return true;
          }};
}

// A broadcast is a tiling of the axes of extent 1.
Twin broadcast_twin(const ops::Broadcast& op, const Slot& slot) {
  Slot tiled = slot;
  Shape& shape = tiled.in[0].shape;
  ops::Tile tile{op.shape};
  shape.insert(shape.begin(), op.shape.size() - shape.size(), 1);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) tile.multiples[axis] /= shape[axis];
  return tile_twin(tile, tiled);
}

Twin transpose_twin(const ops::Transpose& op, const Slot& slot) {
  return {"Transpose", [transpose = Transposition(slot.in[0], op.permutation), context = slot.context](
                           ops::Inputs in, ops::Outputs out, Workers& workers) {
            return transpose(*context, workers, in[0], out[0]);
          }};
}

}  // namespace qref::tuned
