// Reading the small operands and attributes that steer an operator.
#pragma once

#include <optional>
#include <string_view>

#include "loaders/onnx/operators/operators.h"

namespace qref::onnx {

/// An operand of one element, as a scalar. An absent one stays absent.
Value as_scalar(std::string_view role, Value x);

/// The elements of an integer operand that has one axis.
Dims known_list(std::string_view role, Value x);

/// A list that older opsets give as the attribute `name`, and newer ones as an input. Nothing if it is neither.
std::optional<Dims> list_parameter(const Lowering& op, const OnnxNode& node, std::string_view name, Dim input);

/// Axes that may count from the end, as ones that do not. None may be named twice.
Dims resolve_axes(Dims axes, Dim rank);

Value int64_scalar(const Lowering& op, Dim value);

void require_rank(std::string_view role, Value x, Dim rank);
void require_rank_from(std::string_view role, Value x, Dim least);

}  // namespace qref::onnx
