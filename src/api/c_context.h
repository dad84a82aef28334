// What a C caller's context holds.
#pragma once

#include <string>
#include <string_view>

#include "qref/compare.h"
#include "qref/options.h"

struct qref_context {
  qref::LoadOptions load;
  qref::RunOptions run;
  qref::Tolerance tolerance;
  std::string message;

  /// As qref_set_option() says.
  void set_option(std::string_view name, std::string_view value);
};
