// Finding and running test cases, on qref or on a device's program. docs/cases.md describes them.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "qref/compare.h"
#include "qref/export.h"
#include "qref/options.h"
#include "qref/status.h"

namespace qref {

/// The paths of all case folders, ONNX test_data_set_* folders and TOSA desc.json files at or below `paths`, each
/// once and in a fixed order. A path that holds none is an error.
QREF_API Result<std::vector<std::string>> find_cases(const std::vector<std::string>& paths) noexcept;

/// Every `count`th case, starting with the `index`th, from 1. A shard with no case is an error.
QREF_API Result<std::vector<std::string>> shard_of(const std::vector<std::string>& cases, std::int64_t index,
                                                   std::int64_t count) noexcept;

struct TestOptions {
  LoadOptions load;  ///< A case's flags override these, and add to the arithmetic.
  RunOptions run;

  /// If this limits the elements of an output's type, it replaces the case's own bound or compliance rule for that
  /// output.
  std::optional<Tolerance> tolerance;

  /// If not empty, a program and its first arguments, to run in place of qref. It is given those of `qref run`.
  std::vector<std::string> device_command;
  double device_seconds = 120;  ///< After which the program's process group is killed.

  int jobs = 1;  ///< How many cases run at once.

  /// If set, called often, by one thread at a time, with how many cases are done. Returning false cancels the rest.
  std::function<bool(std::int64_t done, std::int64_t total)> on_progress;
};

enum class Outcome {
  passed,
  failed,       ///< A wrong value or verdict, or a device's program that crashed or ran out of time.
  error,        ///< The case is broken, or the device's program cannot be started.
  unsupported,  ///< By qref or by the device.
  unchecked,    ///< It ran, but by its own description there was nothing to compare.
  internal,     ///< A fault in qref itself, which says nothing about the case or the device.
};

QREF_API const char* to_string(Outcome outcome) noexcept;

struct JudgedOutput {
  std::string name;
  Comparison comparison;
};

struct CaseResult {
  std::string path;
  Outcome outcome = Outcome::error;
  std::string message;  ///< Why, unless it passed. May have several lines.
  std::vector<JudgedOutput> outputs;
  double seconds = 0;
  std::vector<std::string> files;  ///< Those that the case is made of, as far as it could be read.
  std::vector<std::string> notes;  ///< Interpreter::notes(), if qref ran it.
};

/// One result for each of `cases`, in their order. Fails only if there is no case, an option is wrong or it is
/// cancelled.
QREF_API Result<std::vector<CaseResult>> run_cases(const std::vector<std::string>& cases,
                                                   const TestOptions& options = {}) noexcept;

/// A JUnit XML report. Unchecked cases are marked as skipped; unsupported ones as errors, or as skipped if asked.
/// Internal ones are always errors.
QREF_API Result<std::string> to_junit(const std::vector<CaseResult>& results, bool skip_unsupported = false) noexcept;

}  // namespace qref
