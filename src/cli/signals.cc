#include "signals.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>

namespace qref::cli {
namespace {

// Those that do not end a process, and those that a fault raises, after which it cannot go on.
constexpr int kLeftAlone[] = {SIGCHLD, SIGCONT, SIGTSTP, SIGTTIN, SIGTTOU, SIGURG, SIGWINCH, SIGKILL,
                              SIGSTOP, SIGSEGV, SIGBUS,  SIGFPE,  SIGILL,  SIGSYS, SIGTRAP};

std::atomic<int> received = 0;
std::atomic<const std::vector<std::string>*> to_remove = nullptr;

// Calls only what is safe in a signal handler.
void on_signal(int signal) {
  received = signal;
  const std::vector<std::string>* paths = to_remove;
  if (paths == nullptr) return;
  for (const std::string& path : *paths) {
    if (unlink(path.c_str()) != 0) rmdir(path.c_str());
  }
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

}  // namespace

DeferredSignals::DeferredSignals() {
  for (int signal = 1; signal < NSIG; ++signal) {
    struct sigaction before {};
    const bool ends_us = std::ranges::count(kLeftAlone, signal) == 0 && sigaction(signal, nullptr, &before) == 0 &&
                         before.sa_handler == SIG_DFL;
    if (!ends_us) continue;
    caught_.push_back(signal);
    std::signal(signal, on_signal);
  }
}

DeferredSignals::~DeferredSignals() {
  for (const int signal : caught_) std::signal(signal, SIG_DFL);
  if (arrived()) std::raise(received);
}

bool DeferredSignals::arrived() { return received != 0; }

void DeferredSignals::interruptibly(const std::vector<std::string>& leftovers, const std::function<void()>& work) {
  struct Scope {
    ~Scope() { to_remove = nullptr; }
  } const scope;
  to_remove = &leftovers;
  if (arrived()) on_signal(received);
  work();
}

}  // namespace qref::cli
