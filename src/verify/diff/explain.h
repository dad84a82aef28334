// Saying why a device's tensor is wrong.
#pragma once

#include "verify/diff/evidence.h"

namespace qref {

/// Fills in `finding`'s explanations, and narrows its operation and suspects if they single one out.
/// Adds a note if the search had to be cut short.
void explain(const Evidence& evidence, const Miss& miss, Finding& finding, std::vector<std::string>& notes);

/// What the difference between two tensors of one type and shape looks like.
std::vector<std::string> error_patterns(const Tensor& device, const Tensor& expected);

/// How `operation` computes one element of the result or inner value `name` from the evidence's values.
std::vector<std::string> show_working(const Evidence& evidence, const Operation& operation, const std::string& name,
                                      std::int64_t position);

}  // namespace qref
