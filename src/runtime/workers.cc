#include "runtime/workers.h"

#include <atomic>
#include <exception>
#include <optional>
#include <thread>
#include <unsupported/Eigen/CXX11/ThreadPool>

#include "tensor/boundary.h"
#include "tensor/error.h"

namespace qref {
namespace {

// If a thread cannot be started, Eigen's constructor would wait for ever on those that were. This counts such failures.
struct NotingFailure : Eigen::StlThreadEnvironment {
  EnvThread* CreateThread(std::function<void()> body) {
    try {
      return StlThreadEnvironment::CreateThread(std::move(body));
    } catch (const std::exception&) {
      ++*refused;
      return nullptr;
    }
  }

  int* refused;
};

class PooledWorkers : public tuned::Workers {
 public:
  explicit PooledWorkers(int count) {
    failures_.resize(count);
    if (count > 1) pool_.emplace(count - 1, NotingFailure{.refused = &refused_});
    if (refused_ == 0) return;
    pool_->Cancel();
    unsupported("the system allows only {} of the {} threads that were asked for", count - refused_, count);
  }

  int count() const override { return static_cast<int>(failures_.size()); }

  void run(const std::function<void(int)>& work) override {
    if (!pool_) return work(0);
    std::atomic<int> unfinished = count();
    const auto share = [&](int index) {
      try {
        const DefaultFloatEnvironment environment;
        work(index);
      } catch (...) {
        failures_[index] = std::current_exception();
      }
      unfinished.fetch_sub(1, std::memory_order_release);
    };
    for (int index = 1; index < count(); ++index) pool_->Schedule([&share, index] { share(index); });
    share(0);
    // Spins: the threads have equal shares, so the others finish sooner than this one could sleep and wake.
    while (unfinished.load(std::memory_order_acquire) > 0) std::this_thread::yield();
    std::exception_ptr first;
    for (std::exception_ptr& failure : failures_) {
      if (!first) first = failure;
      failure = nullptr;
    }
    if (first) std::rethrow_exception(first);
  }

 private:
  std::vector<std::exception_ptr> failures_;
  int refused_ = 0;
  std::optional<Eigen::ThreadPoolTempl<NotingFailure>> pool_;
};

}  // namespace

std::unique_ptr<tuned::Workers> make_workers(int count) { return std::make_unique<PooledWorkers>(count); }

}  // namespace qref
