#include "verify/json_file.h"

#include "api/recognize.h"
#include "io/files.h"
#include "loaders/common/words.h"
#include "tensor/error.h"

namespace qref {

std::string reason_of(const Json::exception& error) {
  const std::string_view message = error.what();
  return std::string(message.substr(message.find(' ') + 1));
}

void read_json(const std::string& path, const Limits& limits, const std::function<void(const Json&)>& work) {
  const std::string source = read_file(path, limits, Limit::json_bytes);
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
    file_error(path, error.status.reason);
  }
}

}  // namespace qref
