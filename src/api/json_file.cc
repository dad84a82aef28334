#include "api/json_file.h"

#include "api/recognize.h"
#include "io/files.h"
#include "tensor/error.h"
#include "tensor/words.h"

namespace qref {
namespace {

// The library's message starts with an identifier in brackets.
std::string reason_of(const Json::exception& error) {
  const std::string_view message = error.what();
  return std::string(message.substr(message.find(' ') + 1));
}

}  // namespace

void read_json(const std::string& path, const Limits& limits, const std::function<void(const Json&)>& work) {
  parse_json(read_file(path, limits, Limit::json_bytes), path, work);
}

void parse_json(const std::string& source, const std::string& path, const std::function<void(const Json&)>& work) {
  if (const std::string mishap = known_mishap(source); !mishap.empty()) file_error(path, mishap);
  try {
    const Json json = Json::parse(source, nullptr, /*allow_exceptions=*/true, /*ignore_comments=*/true);
    if (!json.is_object()) usage_error("holds a JSON {}, expected an object", json.type_name());
    work(json);
  } catch (const Json::parse_error& error) {
    file_error(path, error.byte > source.size() ? kEndsTooSoon : reason_of(error));
  } catch (const Json::exception& error) {
    file_error(path, reason_of(error));
  } catch (const Error& error) {
    if (error.status.verdict == Verdict::internal) throw;
    file_error(path, error.status.reason);
  }
}

const Json* member(const Json& object, const std::string& key, Json::value_t type) {
  const auto found = object.find(key);
  if (found == object.end()) return nullptr;
  const bool wants_number = type == Json::value_t::number_float;
  if (found->type() == type || (wants_number && found->is_number())) return &*found;
  const bool wants_count = type == Json::value_t::number_unsigned;
  usage_error("\"{}\" holds a JSON {}, expected {}", key, found->type_name(),
              wants_count ? "a whole number, 0 or more" : text("a JSON {}", Json(type).type_name()));
}

const Json& required(const Json& object, const std::string& key, Json::value_t type) {
  const Json* value = member(object, key, type);
  if (value == nullptr) usage_error("\"{}\" is missing", key);
  return *value;
}

std::string string_at(const Json& object, const std::string& key, const std::string& otherwise) {
  const Json* value = member(object, key, Json::value_t::string);
  return value != nullptr ? value->get<std::string>() : otherwise;
}

std::int64_t integer_at(const Json& object, const std::string& key, std::int64_t otherwise) {
  return object.contains(key) ? integer_of(object[key], key) : otherwise;
}

std::string string_of(const Json& value, const std::string& key) {
  if (!value.is_string()) usage_error("\"{}\" holds a JSON {}, expected a string", key, value.type_name());
  return value.get<std::string>();
}

std::int64_t integer_of(const Json& value, const std::string& key) {
  if (!value.is_number_integer() || (value.is_number_unsigned() && value.get<std::uint64_t>() > INT64_MAX)) {
    usage_error("\"{}\" holds {}, expected a whole number of up to 64 bits", key,
                value.is_number() ? value.dump() : text("a JSON {}", value.type_name()));
  }
  return value.get<std::int64_t>();
}

}  // namespace qref
