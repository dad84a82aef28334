#include "qref/run_cases.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <mutex>

#include "tensor/boundary.h"
#include "tensor/error.h"
#include "verify/cases/judge_case.h"

namespace qref {
namespace {

constexpr int kMostJobs = 1024;

std::vector<CaseResult> run_all(const std::vector<std::string>& cases, const TestOptions& options) {
  if (cases.empty()) usage_error("there is no case to run");
  if (options.jobs < 1 || options.jobs > kMostJobs) {
    usage_error("{} jobs were asked for, expected 1 to {}", options.jobs, kMostJobs);
  }
  if (!(options.device_seconds > 0))
    usage_error("the time limit is {} s, expected more than 0", options.device_seconds);

  const Dim total = std::ssize(cases);
  std::vector<CaseResult> results(total);
  std::atomic<Dim> next = 0;
  std::atomic<Dim> done = 0;
  std::mutex progress;
  bool cancelled = false;
  const std::function<bool()> keep_going = [&] {
    const std::lock_guard lock(progress);
    cancelled = cancelled || (options.on_progress && !options.on_progress(done, total));
    return !cancelled;
  };
  const auto work = [&] {
    for (Dim k = next++; keep_going() && k < total; k = next++) {
      results[k] = judge_case(cases[k], options, keep_going);
      ++done;
    }
  };

  std::vector<std::future<void>> others;
  while (std::ssize(others) + 1 < std::min<Dim>(options.jobs, total)) {
    // Deferred only if the system has no thread to give; the others then take its share.
    others.push_back(std::async(std::launch::async | std::launch::deferred, work));
  }
  work();
  for (std::future<void>& other : others) other.get();
  if (cancelled) usage_error("the tests were cancelled");
  return results;
}

}  // namespace

const char* to_string(Outcome outcome) noexcept {
  switch (outcome) {
    case Outcome::passed: return "passed";
    case Outcome::failed: return "failed";
    case Outcome::unsupported: return "unsupported";
    case Outcome::unchecked: return "unchecked";
    case Outcome::internal: return "internal";
    case Outcome::error: break;
  }
  return "error";
}

Result<std::vector<CaseResult>> run_cases(const std::vector<std::string>& cases, const TestOptions& options) noexcept {
  return guarded([&] { return run_all(cases, options); });
}

}  // namespace qref
