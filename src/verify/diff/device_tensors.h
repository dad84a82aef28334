// A device's tensors in the reference's types and shapes. Each is read when it is asked for, and none is held.
#pragma once

#include "qref/model.h"
#include "verify/diff/device_reader.h"
#include "verify/diff/stepper.h"

namespace qref {

class DeviceTensors {
 public:
  /// It adds to `notes`.
  DeviceTensors(const Model& model, const DeviceReader& reader, std::vector<std::string>& notes);

  /// Absent if the device does not give this input.
  Tensor take_input(const TensorInfo& input);

  /// Makes a note if the device shows another value for an input or a constant.
  void check_source(const std::string& name, const Tensor& value);

  /// Whether the device might give an inner value of this name. Ask before take().
  bool may_give(const std::string& name) { return reader_.add_name(name); }

  /// Those of an operation's results that the device gives. An unspecified element gets the reference's value, so that
  /// nothing takes it for an error.
  TensorsByName take(const std::vector<StepResult>& results);

  /// The names of all that take() has given, in that order.
  const std::vector<std::string>& names() const { return names_; }

  /// One of those, read again.
  Tensor at(const std::string& name) const;
  ElementType type_of(const std::string& name) const { return taken_.at(name).type; }

  /// For another diff of just those.
  DeviceReader reader_of_taken() const;

  /// Files or names that nothing has taken.
  std::vector<std::string> unmatched() const;

  /// Files that spell none of the names so far.
  std::vector<std::string> misnamed() const { return reader_.misnamed(); }

 private:
  std::optional<TensorInfo> claim(const std::string& name, const Tensor& reference);

  const Model& model_;
  const DeviceReader untouched_;
  DeviceReader reader_;
  std::vector<std::string>& notes_;
  std::multimap<std::string, std::string> aliases_;  // Of outputs, by the tensor's own name.
  std::map<std::string, TensorInfo> taken_;          // Each with the name that the device has for it.
  std::map<std::string, StepResult> partly_specified_;
  std::vector<std::string> names_;
  std::vector<std::string> of_another_kind_;
};

}  // namespace qref
