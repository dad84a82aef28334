// What every public function wraps its work in.
#pragma once

#include <cfenv>
#include <type_traits>

#include "qref/status.h"

namespace qref {

/// While it lives, this thread rounds to nearest, keeps subnormals and traps nothing, whatever the caller chose.
class DefaultFloatEnvironment {
 public:
  DefaultFloatEnvironment() noexcept;
  ~DefaultFloatEnvironment();
  DefaultFloatEnvironment(const DefaultFloatEnvironment&) = delete;
  DefaultFloatEnvironment& operator=(const DefaultFloatEnvironment&) = delete;

 private:
  std::fenv_t callers_{};
};

/// The exception being handled, as a Status. `file` is named unless the error names its own or is the caller's.
Status current_failure(const std::string& file) noexcept;

/// Runs `work` in the default floating-point environment. Gives its value as a Result, or a Status if it has none.
template <class Work>
auto guarded(Work&& work, const std::string& file = {}) noexcept
    -> std::conditional_t<std::is_void_v<decltype(work())>, Status, Result<decltype(work())>> {
  const DefaultFloatEnvironment environment;
  try {
    if constexpr (std::is_void_v<decltype(work())>) {
      work();
      return Status{};
    } else {
      return work();
    }
  } catch (...) {
    return current_failure(file);
  }
}

}  // namespace qref
