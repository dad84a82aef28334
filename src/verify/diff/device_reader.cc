#include "verify/diff/device_reader.h"

#include "api/model_contents.h"
#include "tensor/error.h"

namespace qref {

DeviceReader::DeviceReader(const std::vector<NamedTensor>& tensors) : tensors_(tensors) {
  for (std::size_t k = 0; k < tensors.size(); ++k) by_name_.emplace(tensors[k].name, k);
}

bool DeviceReader::add_name(const std::string& name) {
  return (folder_ ? folder_->add_name(name) : by_name_.contains(name)) && (!only_ || only_->contains(name));
}

bool DeviceReader::claim(const std::string& name) {
  if (only_ && !only_->contains(name)) return false;
  if (folder_) return folder_->claim(name);
  if (by_name_.count(name) > 1) usage_error("the device's \"{}\" is given twice", name);
  if (by_name_.contains(name)) claimed_.insert(name);
  return by_name_.contains(name);
}

Tensor DeviceReader::read(const TensorInfo& wanted) const {
  return folder_ ? folder_->read(wanted) : tensors_[by_name_.find(wanted.name)->second].value;
}

std::vector<std::string> DeviceReader::unclaimed() const {
  if (folder_) return folder_->unclaimed();
  std::vector<std::string> names;
  for (const NamedTensor& tensor : tensors_) {
    if (!claimed_.contains(tensor.name)) names.push_back(tensor.name);
  }
  return names;
}

DeviceReader reader_of(const std::vector<NamedTensor>& device) { return DeviceReader(device); }

// An inner value that only another arithmetic has is no misspelling.
DeviceReader reader_of_folder(const Model& model, const std::string& folder, const std::string& map_file) {
  DumpFolder files(folder, map_file, model.contents().options.limits);
  std::optional<Interpreter> interpreter;  // Most folders list no name, and a sequence has a folder for each frame.
  files.check_listed_names([&](const std::string& name) {
    if (!interpreter) interpreter.emplace(unwrap(Interpreter::create(model)));
    return interpreter->keep(name);
  });
  return DeviceReader(std::move(files));
}

}  // namespace qref
