// Which file of a device's folder holds which tensor.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "qref/status.h"
#include "verify/dump/dump_map.h"

namespace qref {

/// The names of inner values are known only as a run comes to them, so names may be added at any time. A file goes to
/// the name that it spells best.
class DumpFolder {
 public:
  /// Lists the files and reads the map. With none, the folder's index.json describes the files that are there.
  DumpFolder(const std::string& folder, const std::string& map_file, const Limits& limits);

  /// Whether some file might hold this tensor.
  bool add_name(const std::string& name);

  /// Whether a file holds the tensor, whose name has been added. It is an error if that is in doubt.
  bool claim(const std::string& name);

  /// One that has been claimed. Its type and shape say how raw bytes and text are to be read.
  Tensor read(const TensorInfo& wanted) const;

  /// Relative to the folder.
  std::vector<std::string> unclaimed() const;

  /// Those that spell none of the names that have been added.
  std::vector<std::string> misnamed() const;

  /// It is an error if `look_up` does not know a name that the map gives, as its file would go unread.
  void check_listed_names(const std::function<Status(const std::string&)>& look_up) const;

 private:
  // How well a file spells a name, the best first. "y.accumulator" with no extension is not y.
  enum class Spelling { whole_encoded, whole, stem_encoded, stem, loose, none };

  struct File {
    MapEntry entry;
    bool is_listed = false;  // Only the map says which tensor it holds.
    Spelling spelling = Spelling::none;
    std::string name;                  // That it spells best.
    std::optional<std::string> rival;  // Another that it spells as well.
    bool is_claimed = false;
  };

  void offer(std::size_t index, const std::string& name, Spelling spelling);
  static void check_no_rival(const File& file);
  [[noreturn]] void refuse_both(const File& one, const File& other) const;

  std::string folder_;
  std::string map_file_;
  Limits limits_;
  std::vector<File> files_;
  std::set<std::string> indexed_names_;
  std::multimap<std::string, std::size_t> by_listed_name_;
  std::multimap<std::string, std::size_t> by_whole_name_;
  std::multimap<std::string, std::size_t> by_stem_;
  std::multimap<std::string, std::size_t> by_loose_stem_;
  std::map<std::string, std::set<std::size_t>> offers_;  // For each name, the files that spell it at all.
  std::map<std::string, std::size_t> claimed_;
};

}  // namespace qref
