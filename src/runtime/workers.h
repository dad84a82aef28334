// The threads that tuned kernels share their work among.
#pragma once

#include <memory>

#include "ops/tuned/twin.h"

namespace qref {

/// Starts count - 1 threads; the caller's own is the other.
std::unique_ptr<tuned::Workers> make_workers(int count);

}  // namespace qref
