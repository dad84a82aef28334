#include "tensor/error.h"

#include <fmt/ranges.h>

namespace qref {

std::string describe(const OperationInfo& operation) {
  if (operation.name.empty()) return text("operation {} ({})", operation.index, operation.type);
  return text("operation {} ({} \"{}\")", operation.index, operation.type, operation.name);
}

const char* printable(ElementType type) { return to_string(type); }
std::string printable(const Shape& shape) { return fmt::format("[{}]", fmt::join(shape, ", ")); }
std::string printable(const Spec& spec) { return text("{} {}", spec.type, spec.shape); }
std::string printable(const std::vector<std::string>& words) { return fmt::format("{}", fmt::join(words, ", ")); }

std::string abridged(std::vector<std::string> words, std::size_t most) {
  if (words.size() <= most) return printable(words);
  const std::size_t more = words.size() - most;
  words.resize(most);
  return text("{} and {} more", words, more);
}

void fail(Verdict verdict, std::string reason, Place place) {
  throw Error{{.verdict = verdict, .reason = std::move(reason), .place = place}};
}

void attribute_to(const OperationInfo& operation, Status& status) {
  if (status.operation) status.reason = text("in its subgraph, {}: {}", describe(*status.operation), status.reason);
  status.operation = operation;
  if (status.place.line == 0) status.place = operation.place;
}

const char* to_string(Verdict verdict) noexcept {
  switch (verdict) {
    case Verdict::ok: return "ok";
    case Verdict::usage: return "error";
    case Verdict::invalid: return "invalid";
    case Verdict::unsupported: return "unsupported";
    case Verdict::unpredictable: return "unpredictable";
    case Verdict::internal: return "internal";
  }
  return "";
}

const char* to_string(Limit limit) noexcept {
  switch (limit) {
    case Limit::none: break;
    case Limit::file_bytes: return "file_bytes";
    case Limit::json_bytes: return "json_bytes";
    case Limit::memory_bytes: return "memory_bytes";
    case Limit::work: return "work";
    case Limit::rank: return "rank";
    case Limit::nesting: return "nesting";
    case Limit::loop_iterations: return "loop_iterations";
  }
  return "";
}

std::string Status::message() const {
  if (ok()) return "ok";
  std::string where = file;
  if (place.line > 0) where += text("{}{}:{}", file.empty() ? "line " : ":", place.line, place.column);
  if (!where.empty()) where += ": ";
  if (operation) where += describe(*operation) + ": ";
  return where + reason;
}

}  // namespace qref
