// Where a device's tensors come from.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "qref/interpreter.h"
#include "verify/dump/dump_folder.h"

namespace qref {

/// A folder, or tensors in memory. A diff works on a copy, in which it claims tensors as it comes to them.
class DeviceReader {
 public:
  explicit DeviceReader(DumpFolder folder) : folder_(std::move(folder)) {}
  explicit DeviceReader(const std::vector<NamedTensor>& tensors);

  /// From now on it has only these.
  void limit_to(std::set<std::string> names) { only_ = std::move(names); }

  // As in DumpFolder.
  bool add_name(const std::string& name);
  bool claim(const std::string& name);
  Tensor read(const TensorInfo& wanted) const;
  std::vector<std::string> unclaimed() const;
  std::vector<std::string> misnamed() const { return folder_ ? folder_->misnamed() : std::vector<std::string>(); }

 private:
  std::optional<DumpFolder> folder_;
  std::vector<NamedTensor> tensors_;
  std::multimap<std::string, std::size_t> by_name_;
  std::set<std::string> claimed_;
  std::optional<std::set<std::string>> only_;
};

DeviceReader reader_of(const std::vector<NamedTensor>& device);

/// For a folder of dump files. `map_file` may be empty. A name in it that is none of the model's is an error.
DeviceReader reader_of_folder(const Model& model, const std::string& folder, const std::string& map_file);

}  // namespace qref
