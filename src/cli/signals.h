// Letting the command clean up before a signal ends it.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace qref::cli {

/// While this lives, a signal that would end the process is only noted. It takes effect when this goes.
/// There may be only one at a time.
class DeferredSignals {
 public:
  DeferredSignals();
  DeferredSignals(const DeferredSignals&) = delete;
  DeferredSignals& operator=(const DeferredSignals&) = delete;
  ~DeferredSignals();

  static bool arrived();

  /// For work that may wait for ever. A signal that has come, or comes during it, removes these files and empty folders
  /// and ends the process at once.
  static void interruptibly(const std::vector<std::string>& leftovers, const std::function<void()>& work);

 private:
  std::vector<int> caught_;
};

}  // namespace qref::cli
