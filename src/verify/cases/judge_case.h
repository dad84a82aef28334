// Running one case, and judging what came of it.
#pragma once

#include <functional>
#include <string>

#include "qref/run_cases.h"

namespace qref {

/// `keep_going` is asked often, and stops the case by returning false.
CaseResult judge_case(const std::string& path, const TestOptions& options, const std::function<bool()>& keep_going);

}  // namespace qref
