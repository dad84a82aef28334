// What NNAPI's region and detection operations share. They work in float32, whatever their operands' types.
#pragma once

#include "loaders/nnapi/op.h"

namespace qref::nnapi {

/// A value of the operand, as float32.
Value to_float32(const Op& op, Key key, Value x);

/// The reverse. If the operand is quantized that is round(f32(f32(x / s) + z)), saturated.
Value from_float32(const Op& op, Key key, Value x);

/// Invalid unless each of these operands that is quantized counts in eighths of a pixel, from 0.
void require_eighths(const Declaration& op, std::initializer_list<Key> coordinates);

/// Boxes are (x1, y1, x2, y2) along their last axis. These give (x1, y1) and (x2, y2).
Value low_corners(Value boxes);
Value high_corners(Value boxes);

/// A run is invalid unless x1 <= x2 and y1 <= y2 in every box, which came from this operand.
void check_corner_order(const Op& op, Key key, Value boxes);

/// The constant (x, y), as float32.
Value point(Value beside, double x, double y);

}  // namespace qref::nnapi
