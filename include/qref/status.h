// Errors as values. No qref function throws, prints or ends the process.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "qref/export.h"

namespace qref {

/// How a call ended. The numbers are the command's exit statuses.
enum class Verdict {
  ok = 0,
  usage = 2,          ///< The caller's mistake, or a file that cannot be read or written.
  invalid = 3,        ///< The model or its data break the format's rules.
  unsupported = 4,    ///< Legal, but not implemented or past a limit.
  unpredictable = 5,  ///< The format leaves this result undefined.
  internal = 6,       ///< A fault in qref itself. It says nothing about the model or a device.
};

QREF_API const char* to_string(Verdict verdict) noexcept;

/// The members of Limits.
enum class Limit { none, file_bytes, json_bytes, memory_bytes, work, rank, nesting, loop_iterations };

/// The member's name, and "" for none.
QREF_API const char* to_string(Limit limit) noexcept;

/// A position in a text model, counted from 1. Both are 0 where the parser gives none.
struct Place {
  int line = 0;
  int column = 0;
};

/// One operation of a model, as its file has it.
struct OperationInfo {
  std::int64_t index = 0;  ///< Position in its graph, in file order.
  std::string type;        ///< In the format's own spelling: "CONV_2D", "QLinearConv".
  std::string name;        ///< Empty if it has none.
  Place place;
};

/// `operation 3 (Conv "stem")`.
QREF_API std::string describe(const OperationInfo& operation);

/// A verdict with its reason and its place.
struct [[nodiscard]] Status {
  Verdict verdict = Verdict::ok;
  std::string reason;                      ///< What was found and what was wanted.
  std::string file;                        ///< Empty if no file is at fault.
  Place place;                             ///< Within `file`.
  std::optional<OperationInfo> operation;  ///< The operation at fault, if one is.
  Limit limit = Limit::none;               ///< The one to raise, if the verdict is unsupported because of one.

  bool ok() const noexcept { return verdict == Verdict::ok; }

  /// All of it on one line: "tile.textproto:58:7: operation 0 (TILE): multiples has shape [3], expected [2]".
  QREF_API std::string message() const;
};

/// A value, or the Status that says why there is none. Dereference it only if ok().
template <class T>
class [[nodiscard]] Result {
 public:
  Result(T value) : value_(std::move(value)) {}
  Result(Status failure) : status_(std::move(failure)) {}

  bool ok() const noexcept { return value_.has_value(); }
  const Status& status() const noexcept { return status_; }

  T& operator*() & noexcept { return *value_; }
  const T& operator*() const& noexcept { return *value_; }
  T operator*() && noexcept { return std::move(*value_); }
  T* operator->() noexcept { return &*value_; }
  const T* operator->() const noexcept { return &*value_; }

 private:
  std::optional<T> value_;
  Status status_;
};

}  // namespace qref
