// The switches of --arithmetic: departures from a format's own arithmetic.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "qref/status.h"

namespace qref {

/// The switches in force for one operation. As constructed, none departs from the format.
struct Arithmetic {
  // Where Android's CPU implementation of QUANTIZED_LSTM departs from its documentation.
  bool gate_scale_misread = false;
  bool bias_ignored = false;
  bool peephole_stride = false;
  bool hidden_zero_point_subtracted = false;
  bool projection_clip_scale = false;
  bool tiny_clip_ignored = false;

  /// An operator between DequantizeLinear and QuantizeLinear runs with them as one integer operation.
  bool integer_qdq = false;
};

/// A parsed list of presets and SWITCH=VALUE[@OPERATION]. Later entries override earlier ones.
class ArithmeticRules {
 public:
  ArithmeticRules() = default;
  explicit ArithmeticRules(std::string_view list);

  Arithmetic at(const OperationInfo& operation) const;

  /// Each OPERATION that the list names.
  std::vector<std::string> targets() const;

 private:
  struct Rule {
    void (*apply)(Arithmetic&);
    std::string target;  ///< An operation's type or index, or empty for all.
  };
  std::vector<Rule> rules_;
};

}  // namespace qref
