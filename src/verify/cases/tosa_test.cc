#include "qref/tosa_test.h"

#include <algorithm>
#include <filesystem>

#include "api/recognize.h"
#include "io/files.h"
#include "io/npy.h"
#include "qref/files.h"
#include "tensor/boundary.h"
#include "tensor/error.h"
#include "verify/json_file.h"

namespace qref {
namespace {

namespace fs = std::filesystem;

constexpr std::uintmax_t kLargestDescription = 16 << 20;

std::string string_of(const Json& value, const std::string& key) {
  if (!value.is_string()) usage_error("\"{}\" holds a JSON {}, expected a string", key, value.type_name());
  return value.get<std::string>();
}

// Early tests give a single name without a list.
std::vector<std::string> strings_at(const Json& description, const std::string& key) {
  std::vector<std::string> strings;
  if (const auto list = description.find(key); list != description.end()) {
    for (const Json& entry : *list) strings.push_back(string_of(entry, key));
  }
  return strings;
}

std::vector<TosaTest::File> files_at(const Json& description, const std::string& stem, const fs::path& folder) {
  const std::vector<std::string> tensors = strings_at(description, stem + "_name");
  const std::vector<std::string> paths = strings_at(description, stem + "_file");
  if (tensors.size() != paths.size()) {
    usage_error("{}_name has {} entries, but {}_file has {}", stem, tensors.size(), stem, paths.size());
  }
  std::vector<TosaTest::File> files;
  for (std::size_t k = 0; k < tensors.size(); ++k) {
    const fs::path path = fs::path(paths[k]).lexically_normal();
    if (!path.has_filename() || path.filename() == "." || path.filename() == "..") {
      usage_error("{}_file holds \"{}\", expected the name of a file", stem, paths[k]);
    }
    const bool leads_out = path.has_root_path() || *path.begin() == "..";
    files.push_back({tensors[k], (folder / paths[k]).string(), (leads_out ? path.filename() : path).string()});
  }
  return files;
}

Verdict expected_verdict(const Json& description) {
  const auto holds = [&](const char* key, const Json& value) {
    const auto found = description.find(key);
    return found != description.end() && *found == value;
  };
  if (holds("expected_return_code", 1)) return Verdict::unpredictable;
  return holds("expected_return_code", 2) || holds("expected_failure", true) ? Verdict::invalid : Verdict::ok;
}

TosaTest parse_description(const std::string& path, const Json& description) {
  if (!description.contains("tosa_file")) usage_error("it has no \"tosa_file\", so it describes no TOSA test");
  const fs::path folder = fs::path(path).parent_path();
  const std::vector<std::string> reasons = strings_at(description, "expected_failure_desc");
  return {.path = path,
          .model = (folder / string_of(description["tosa_file"], "tosa_file")).string(),
          .inputs = files_at(description, "ifm", folder),
          .outputs = files_at(description, "ofm", folder),
          .variables = files_at(description, "variable", folder),
          .expected = expected_verdict(description),
          .expected_reason = reasons.empty() ? "" : reasons[0]};
}

}  // namespace

bool is_tosa_test(const std::string& path) noexcept {
  const Result<bool> answer = guarded([&] {
    // Looking into a pipe would use it up.
    if (path == "-" || !fs::is_regular_file(path) || fs::file_size(path) > kLargestDescription) return false;
    const std::string source = read_file(path, {});
    constexpr std::string_view kKey = "\"tosa_file\"";
    const std::string_view rest = first_token_on(source);
    if (!rest.starts_with('{')) return false;
    const std::size_t key = rest.find(kKey);
    return key != std::string::npos && first_token_on(rest.substr(key + kKey.size())).starts_with(':');
  });
  return answer.ok() && *answer;
}

Result<TosaTest> read_tosa_test(const std::string& path, const Limits& limits) noexcept {
  return guarded([&] {
    TosaTest test;
    read_json(path, limits, [&](const Json& description) { test = parse_description(path, description); });
    return test;
  });
}

Result<Tensor> read_tosa_tensor(const TosaTest::File& file, const Model& model, const Limits& limits) noexcept {
  return guarded([&] {
    const auto wanted = std::ranges::find(model.tensors(), file.tensor, &TensorInfo::name);
    if (wanted == model.tensors().end()) usage_error("the test names \"{}\", which the model lacks", file.tensor);
    try {
      const std::string bytes = read_file(file.path, limits);
      if (const std::string mishap = known_mishap(bytes); !mishap.empty()) usage_error("{}", mishap);
      if (!is_npy(bytes)) usage_error("it is no .npy file");
      return unwrap(conform(decode_npy(bytes, limits, wanted->type), *wanted));
    } catch (Error& error) {
      error.status.file = file.path;
      throw;
    }
  });
}

Result<std::string> to_tosa_npy(const Tensor& tensor, const Model& model) noexcept {
  if (!tensor || model.format().starts_with("TOSA 0.")) return to_npy(tensor);
  return guarded([&] { return encode_npy(tensor, NarrowFloats::as_bits); });
}

}  // namespace qref
