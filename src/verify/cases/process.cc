#include "verify/cases/process.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdlib>

#include "io/files.h"
#include "tensor/error.h"

namespace qref {
namespace {

constexpr std::size_t kKeptOutput = 2000;
constexpr int kPollMilliseconds = 2;

// Gives the new process's id, or -1 with errno set.
pid_t spawn(const std::vector<std::string>& words, int output) {
  std::vector<char*> argv(words.size() + 1);
  for (std::size_t k = 0; k < words.size(); ++k) argv[k] = const_cast<char*>(words[k].c_str());

  posix_spawn_file_actions_t streams;
  posix_spawn_file_actions_init(&streams);
  posix_spawn_file_actions_adddup2(&streams, output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&streams, output, STDERR_FILENO);
  posix_spawn_file_actions_addopen(&streams, STDIN_FILENO, "/dev/null", O_RDONLY, 0);

  // It must not inherit the signals that this process ignores or blocks.
  sigset_t all;
  sigset_t none;
  sigfillset(&all);
  sigemptyset(&none);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigdefault(&attributes, &all);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);

  pid_t id = 0;
  const int error = posix_spawnp(&id, argv[0], &streams, &attributes, argv.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&streams);
  errno = error;
  return error == 0 ? id : -1;
}

class Child {
 public:
  explicit Child(const std::vector<std::string>& words) {
    const auto cannot_start = [&](int error) {
      file_error(words[0], "cannot be started: " + std::generic_category().message(error));
    };
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) cannot_start(errno);
    id_ = spawn(words, ends[1]);
    const int error = errno;
    close(ends[1]);
    pipe_ = ends[0];
    if (id_ > 0) return;
    close(pipe_);
    cannot_start(error);
  }
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;

  // The child is reaped only now, so its id, which is the group's, cannot have gone to another process.
  ~Child() {
    if (is_ours_) {
      kill(-id_, SIGKILL);
      kill(id_, SIGKILL);  // It may have left its group.
      while (waitpid(id_, nullptr, 0) < 0 && errno == EINTR) continue;
    }
    close(pipe_);
  }

  // Waits a little for output, and tells whether there was some.
  bool read_into(std::string& output, int milliseconds) {
    pollfd waiting{at_end_ ? -1 : pipe_, POLLIN, 0};
    if (poll(&waiting, 1, milliseconds) <= 0) return false;
    std::array<char, 1 << 16> block;
    const ssize_t count = read(pipe_, block.data(), block.size());
    at_end_ = count == 0;
    if (count > 0) output.append(block.data(), count);
    if (output.size() > kKeptOutput) output.erase(0, output.size() - kKeptOutput);
    return count > 0;
  }

  std::optional<siginfo_t> end() {
    siginfo_t info{};
    is_ours_ = waitid(P_PID, id_, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
    if (!is_ours_) usage_error("the program's exit status was lost, as happens while SIGCHLD is ignored");
    return info.si_pid == 0 ? std::nullopt : std::optional(info);
  }

 private:
  pid_t id_ = -1;
  int pipe_ = -1;
  bool at_end_ = false;
  bool is_ours_ = true;
};

}  // namespace

ProcessEnd run_process(const std::vector<std::string>& words, double seconds, const std::function<bool()>& keep_going) {
  const auto start = std::chrono::steady_clock::now();
  Child child(words);
  ProcessEnd result;
  while (result.how.empty()) {
    child.read_into(result.output, kPollMilliseconds);
    if (const std::optional<siginfo_t> end = child.end()) {
      if (end->si_code == CLD_EXITED) result.exit_status = end->si_status;
      result.how = text("{} {}", result.exit_status ? "exited with" : "was ended by signal", end->si_status);
    } else if (std::chrono::steady_clock::now() - start > std::chrono::duration<double>(seconds)) {
      result.how = text("did not end in {:g} s", seconds);
    } else if (!keep_going()) {
      result.how = "was cancelled";
    }
  }
  child.read_into(result.output, 0);
  result.output.erase(result.output.find_last_not_of(" \r\n") + 1);
  return result;
}

ScratchFolder::ScratchFolder() {
  std::error_code error;
  std::string name = (std::filesystem::temp_directory_path(error) / "qref-XXXXXX").string();
  if (!error && mkdtemp(name.data()) == nullptr) error = {errno, std::generic_category()};
  if (error) usage_error("no temporary folder can be made: {}", error.message());
  path_ = name;
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace qref
