#include "console.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

namespace qref::cli {
namespace {

using namespace std::chrono_literals;

void print_to(std::FILE* stream, std::string_view line) {
  std::string shown;
  for (const char c : line) {
    const auto code = static_cast<unsigned char>(c);
    shown += (code < ' ' && c != '\n') || code == 0x7f ? fmt::format("\\x{:02x}", code) : std::string(1, c);
  }
  shown += '\n';
  std::fputs(shown.c_str(), stream);
}

}  // namespace

void usage_failure(std::string reason) { throw Failure{{.verdict = Verdict::usage, .reason = std::move(reason)}}; }

void print_line(std::string_view line) { print_to(stdout, line); }

void print_error(std::string_view line) {
  std::fflush(stdout);
  print_to(stderr, line);
}

std::string describe(const Tensor& tensor) {
  return qref::describe(TensorInfo{.type = tensor.type(), .shape = tensor.shape()});
}

ProgressBar::ProgressBar(std::string unit)
    : unit_(std::move(unit)), enabled_(isatty(STDERR_FILENO) != 0), next_(std::chrono::steady_clock::now() + 1s) {}

void ProgressBar::show(std::int64_t done, std::int64_t total) {
  const auto now = std::chrono::steady_clock::now();
  if (!enabled_ || now < next_) return;
  next_ = now + 100ms;
  constexpr std::int64_t kWidth = 30;
  const std::string bar(done * kWidth / std::max<std::int64_t>(total, 1), '#');
  std::fputs(fmt::format("\r[{:{}}] {}/{} {}", bar, kWidth, done, total, unit_).c_str(), stderr);
  drawn_ = true;
}

void ProgressBar::wipe() {
  if (std::exchange(drawn_, false)) std::fputs("\r\033[K", stderr);
}

}  // namespace qref::cli
