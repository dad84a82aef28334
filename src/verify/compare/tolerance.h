// Which limits hold for one tensor, given the usual ones and a user's.
#pragma once

#include <optional>

#include "qref/compare.h"
#include "qref/model.h"

namespace qref {

/// `tolerance` with the limits of its preset filled in.
Tolerance for_type(const Tolerance& tolerance, ElementType type);

/// `chosen` with the form of its preset that this model gets.
std::optional<Tolerance> for_model(std::optional<Tolerance> chosen, const Model& model);

/// Whether the user has set a limit on each element of this type. A Tolerance that says nothing asks for every bit.
bool limits_elements(const std::optional<Tolerance>& chosen, ElementType type);

/// `chosen` if it limits the elements of this type, and otherwise `usual` with the chosen limits on the whole tensor.
Tolerance overridden(Tolerance usual, const std::optional<Tolerance>& chosen, ElementType type);

}  // namespace qref
