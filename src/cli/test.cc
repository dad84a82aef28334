#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <charconv>
#include <thread>

#include "console.h"
#include "json.h"
#include "setup.h"

namespace qref::cli {
namespace {

// A device's program has a process group of its own, which an interrupt does not reach. So while this lives an
// interrupt is only noted, and it takes effect once the programs have been killed and their files removed.
class DeferredInterrupt {
 public:
  DeferredInterrupt() {
    for (std::size_t k = 0; k < kSignals.size(); ++k) {
      before_[k] = std::signal(kSignals[k], [](int signal) { received_ = signal; });
      if (before_[k] == SIG_IGN) std::signal(kSignals[k], SIG_IGN);
    }
  }
  DeferredInterrupt(const DeferredInterrupt&) = delete;
  DeferredInterrupt& operator=(const DeferredInterrupt&) = delete;
  ~DeferredInterrupt() {
    for (std::size_t k = 0; k < kSignals.size(); ++k) std::signal(kSignals[k], before_[k]);
    if (arrived()) std::raise(received_);
  }

  static bool arrived() { return received_ != 0; }

 private:
  static constexpr std::array kSignals = {SIGINT, SIGTERM, SIGHUP};
  static inline std::atomic<int> received_ = 0;
  std::array<void (*)(int), kSignals.size()> before_{};
};

// Spaces part words, except within single or double quotes. No other character is special.
std::vector<std::string> split_words(const std::string& line) {
  std::vector<std::string> words;
  bool in_word = false;
  char quote = 0;
  for (const char c : line) {
    if (quote == 0 && (c == ' ' || c == '\t' || c == '\n')) {
      in_word = false;
      continue;
    }
    if (!std::exchange(in_word, true)) words.emplace_back();
    if (quote == 0 ? c == '"' || c == '\'' : c == quote) {
      quote = quote == 0 ? c : '\0';
    } else {
      words.back() += c;
    }
  }
  if (quote != 0) usage_failure(fmt::format("--device-command has a {} that is not closed", quote));
  if (words.empty()) usage_failure("--device-command names no program");
  return words;
}

std::vector<std::string> chosen_cases(const TestArguments& test) {
  const std::string_view shard = test.shard;
  const auto number = [&](std::string_view digits) {
    std::int64_t value = 0;
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
    if (error != std::errc() || end != digits.data() + digits.size()) {
      usage_failure(fmt::format("--shard is \"{}\", expected I/N, as 2/8", shard));
    }
    return value;
  };
  const std::size_t slash = shard.find('/');
  const std::int64_t index = number(shard.substr(0, slash));
  const std::int64_t count = number(slash == std::string_view::npos ? "" : shard.substr(slash + 1));
  return value_of(shard_of(value_of(find_cases(test.paths)), index, count));
}

std::vector<CaseResult> run_chosen(const Arguments& arguments) {
  const TestArguments& test = arguments.testing;
  const std::vector<std::string> cases = chosen_cases(test);
  TestOptions options{arguments.load, arguments.run, arguments.tolerance, {}, test.time_limit};
  // A device is seldom one that can be shared.
  const unsigned cores = std::clamp(std::thread::hardware_concurrency(), 1U, 256U);
  options.jobs = test.jobs.value_or(test.device_command ? 1 : static_cast<int>(cores));
  std::optional<DeferredInterrupt> interrupt;
  if (test.device_command) {
    options.device_command = split_words(*test.device_command);
    std::signal(SIGCHLD, SIG_DFL);
    interrupt.emplace();
  }
  ProgressBar progress("cases");
  options.on_progress = [&](std::int64_t done, std::int64_t total) {
    progress.show(done, total);
    return !DeferredInterrupt::arrived();
  };
  return value_of(run_cases(cases, options));
}

std::int64_t count_of(const std::vector<CaseResult>& results, Outcome outcome) {
  return std::ranges::count(results, outcome, &CaseResult::outcome);
}

void print_text(const std::vector<CaseResult>& results) {
  for (const CaseResult& result : results) {
    if (result.outcome == Outcome::passed) continue;
    std::string message;
    for (const char c : result.message) message += c == '\n' ? "\n  " : std::string(1, c);
    print_line(fmt::format("{}: {}\n  {}", to_string(result.outcome), result.path, message));
  }
  std::string totals =
      fmt::format("{} passed, {} failed", count_of(results, Outcome::passed), count_of(results, Outcome::failed));
  for (const Outcome outcome : {Outcome::error, Outcome::unsupported, Outcome::unchecked}) {
    const std::int64_t count = count_of(results, outcome);
    const char* plural = outcome == Outcome::error && count > 1 ? "s" : "";
    if (count > 0) totals += fmt::format(", {} {}{}", count, to_string(outcome), plural);
  }
  print_line(totals);
}

int exit_status(const std::vector<CaseResult>& results, bool skip_unsupported) {
  const auto any = [&](Outcome outcome) { return count_of(results, outcome) > 0; };
  if (any(Outcome::failed)) return kMismatch;
  if (any(Outcome::error)) return static_cast<int>(Verdict::usage);
  if (any(Outcome::unsupported) && !skip_unsupported) return static_cast<int>(Verdict::unsupported);
  if (any(Outcome::passed)) return 0;
  print_error("qref: nothing was compared");
  return static_cast<int>(Verdict::usage);
}

}  // namespace

int test_command(const Arguments& arguments) {
  const TestArguments& test = arguments.testing;
  const std::vector<CaseResult> results = run_chosen(arguments);
  if (!arguments.json) print_text(results);
  if (!test.junit.empty()) {
    const Uninterrupted uninterrupted;
    OutputFiles files;
    for (const CaseResult& result : results) {
      for (const std::string& file : result.files) files.protect(file);
    }
    check(files.add(test.junit, value_of(to_junit(results, test.skip_unsupported))));
    check(files.commit());
  }
  const int status = exit_status(results, test.skip_unsupported);
  if (arguments.json) print_json(results, status == kMismatch ? "mismatch" : to_string(static_cast<Verdict>(status)));
  return status;
}

}  // namespace qref::cli
