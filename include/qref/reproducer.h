// A faulty operation alone, as a test case.
#pragma once

#include "qref/cases.h"
#include "qref/diff.h"

namespace qref {

/// The finding's operation as a model in `model`'s format and version, with the inputs that it had on the device and
/// the outputs that it should have given. Constants that the format cannot spell become inputs. `options` are those
/// of the reference in the diff. The case has been loaded and run, and gave those outputs.
QREF_API Result<CaseContents> reproducer(const Model& model, const Finding& finding,
                                         const RunOptions& options = {}) noexcept;

}  // namespace qref
