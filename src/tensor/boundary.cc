#include "tensor/boundary.h"

#include <cfloat>
#include <new>
#include <stdexcept>

#include "tensor/error.h"

#if defined(__FAST_MATH__) || __FINITE_MATH_ONLY__
#error "qref must be compiled without -ffast-math and its parts"
#endif
static_assert(FLT_EVAL_METHOD == 0, "Each float operation must round to its own type: on x86, use -msse2 -mfpmath=sse");
static_assert(sizeof(0.1) == sizeof(double), "qref must be compiled without -fsingle-precision-constant");

namespace qref {

DefaultFloatEnvironment::DefaultFloatEnvironment() noexcept {
  std::fegetenv(&callers_);
  std::fesetenv(FE_DFL_ENV);
}

DefaultFloatEnvironment::~DefaultFloatEnvironment() { std::fesetenv(&callers_); }

Status current_failure(const std::string& file) noexcept {
  // The reason is short enough for std::string to hold without allocating.
  const auto out_of_memory = [] { return Status{.verdict = Verdict::unsupported, .reason = "out of memory"}; };
  try {
    try {
      throw;
    } catch (Error& error) {
      if (error.status.file.empty() && error.status.verdict != Verdict::usage) error.status.file = file;
      return std::move(error.status);
    } catch (const std::bad_alloc&) {
      return out_of_memory();
    } catch (const std::length_error&) {
      return out_of_memory();
    } catch (const std::exception& error) {
      return {.verdict = Verdict::internal, .reason = error.what(), .file = file};
    }
  } catch (...) {
    return out_of_memory();
  }
}

}  // namespace qref
