// What the commands print, and how they fail.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include "qref/qref.h"

namespace qref::cli {

inline constexpr int kMismatch = 1;

/// Ends the command with this status.
struct Failure {
  Status status;
};

[[noreturn]] void usage_failure(std::string reason);

inline void check(const Status& status) {
  if (!status.ok()) throw Failure{status};
}

template <class T>
T value_of(Result<T> result) {
  check(result.status());
  return *std::move(result);
}

/// A line on standard output, or on standard error. Control characters, which a model's names may hold, are escaped.
void print_line(std::string_view line);
void print_error(std::string_view line);

/// "int8 [2, 3]".
std::string describe(const Tensor& tensor);

/// A bar on standard error, if that is a terminal and the work has lasted a second. It is wiped when this goes.
class ProgressBar {
 public:
  explicit ProgressBar(std::string unit);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { wipe(); }

  bool enabled() const { return enabled_; }
  void show(std::int64_t done, std::int64_t total);
  void wipe();

 private:
  std::string unit_;
  bool enabled_;
  bool drawn_ = false;
  std::chrono::steady_clock::time_point next_;
};

}  // namespace qref::cli
