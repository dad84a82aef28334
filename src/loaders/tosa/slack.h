// Which tensors depend on a RESCALE with INEXACT_ROUND, whose result the specification only bounds.
#pragma once

#include "loaders/common/latitude.h"
#include "loaders/tosa/source.h"

namespace qref::tosa {

/// `program` is that of the source's main block.
std::map<std::string, Slack> find_slack(const Source& source, const Program& program);

}  // namespace qref::tosa
