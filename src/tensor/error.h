// Inside the library a failed check throws an Error. The public API catches it and returns its Status.
#pragma once

#include <fmt/core.h>

#include <string>
#include <utility>

#include "qref/status.h"
#include "tensor/shape.h"

namespace qref {

/// Messages print shapes as [2, 3], types by name, and a Spec as "int8 [2, 3]".
template <class T>
const T& printable(const T& value) {
  return value;
}
const char* printable(ElementType type);
std::string printable(const Shape& shape);
std::string printable(const Spec& spec);
std::string printable(const std::vector<std::string>& words);  // "a, b, c"

/// "a, b and 3 more".
std::string abridged(std::vector<std::string> words, std::size_t most);

template <class... Args>
using Pattern = fmt::format_string<decltype(printable(std::declval<const Args&>()))...>;

/// fmt::format, with the types above.
template <class... Args>
std::string text(Pattern<Args...> pattern, const Args&... args) {
  return fmt::format(pattern, printable(args)...);
}

struct Error {
  Status status;
};

[[noreturn]] void fail(Verdict verdict, std::string reason, Place place = {});

template <class... Args>
[[noreturn]] void invalid(Pattern<Args...> pattern, const Args&... args) {
  fail(Verdict::invalid, text<Args...>(pattern, args...));
}

template <class... Args>
[[noreturn]] void unsupported(Pattern<Args...> pattern, const Args&... args) {
  fail(Verdict::unsupported, text<Args...>(pattern, args...));
}

template <class... Args>
[[noreturn]] void unpredictable(Pattern<Args...> pattern, const Args&... args) {
  fail(Verdict::unpredictable, text<Args...>(pattern, args...));
}

template <class... Args>
[[noreturn]] void usage_error(Pattern<Args...> pattern, const Args&... args) {
  fail(Verdict::usage, text<Args...>(pattern, args...));
}

/// For a state that only a fault in qref can lead to.
template <class... Args>
[[noreturn]] void internal_error(Pattern<Args...> pattern, const Args&... args) {
  fail(Verdict::internal, text<Args...>(pattern, args...));
}

/// Unsupported, until the caller raises `limit`.
template <class... Args>
[[noreturn]] void past_limit(Limit limit, Pattern<Args...> pattern, const Args&... args) {
  throw Error{{.verdict = Verdict::unsupported, .reason = text<Args...>(pattern, args...), .limit = limit}};
}

/// A rule of the format: the model is invalid unless it holds. The arguments are evaluated either way.
template <class... Args>
void require(bool holds, Pattern<Args...> pattern, const Args&... args) {
  if (!holds) invalid<Args...>(pattern, args...);
}

/// Attaches `operation` and its line to the error. If the error has an operation already, that one is in a subgraph:
/// it moves into the reason, and its line stays.
void attribute_to(const OperationInfo& operation, Status& status);

/// Runs `work`, and attributes any error to `operation`.
template <class Work>
decltype(auto) within(const OperationInfo& operation, Work&& work) {
  try {
    return work();
  } catch (Error& error) {
    attribute_to(operation, error.status);
    throw;
  }
}

/// Runs `work`, and gives `place` to any error that has none.
template <class Work>
decltype(auto) at_place(Place place, Work&& work) {
  try {
    return work();
  } catch (Error& error) {
    if (error.status.place.line == 0) error.status.place = place;
    throw;
  }
}

/// The value of a public call's result, or its failure thrown.
template <class T>
T unwrap(Result<T> result) {
  if (!result.ok()) throw Error{result.status()};
  return *std::move(result);
}

inline void unwrap(const Status& status) {
  if (!status.ok()) throw Error{status};
}

}  // namespace qref
