// Running another program, and a folder for its files.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace qref {

struct ProcessEnd {
  std::optional<int> exit_status;  ///< Empty if it did not exit by itself.
  std::string how;                 ///< "exited with 3", "was ended by signal 11".
  std::string output;              ///< The last of what it wrote to standard output and error.
};

/// Runs `words`, with no shell and no standard input, in a process group of its own. The whole group is killed when
/// the program ends, when the time is up, or when `keep_going` returns false. Failing to start is a usage error.
ProcessEnd run_process(const std::vector<std::string>& words, double seconds, const std::function<bool()>& keep_going);

/// A new private folder, which is removed with all that it holds.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  std::string file(const std::string& name) const { return (path_ / name).string(); }

 private:
  std::filesystem::path path_;
};

}  // namespace qref
