// The steps of derive_multiplier(), for lowerings.
#pragma once

#include "qref/multiplier.h"

namespace qref {

double derive(const ScaleRatio& ratio, Derivation derivation);

/// `real` must be finite. From 2^31 up the shift is negative.
Multiplier quantize_multiplier(double real);

}  // namespace qref
