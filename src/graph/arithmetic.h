// The switches of --arithmetic: departures from a format's own arithmetic.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ops/accumulator.h"
#include "qref/rounding.h"
#include "qref/status.h"
#include "quant/multiplier.h"

namespace qref {

/// The switches in force for one operation. As constructed, none departs from the format.
struct Arithmetic {
  /// What scales an integer: a fixed-point multiplier with one rounding or two, or a float one.
  enum Scaling { single_rounding, double_rounding, float32, binary64 };
  std::optional<Scaling> scaling;

  /// Of the last rounding, where the result becomes a whole number of steps.
  std::optional<Rounding> rounding;
  std::optional<bool> zero_before_round;

  std::optional<Derivation> derivation;
  std::optional<Rounding> multiplier_cut;  ///< How the multiplier is cut to 16 bits, if it is.

  std::optional<ops::Accumulation> accumulation;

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

/// Every preset and SWITCH=VALUE that a list may hold.
std::vector<std::string> arithmetic_settings();

}  // namespace qref
