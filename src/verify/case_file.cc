// case.json, written and read.
#include <filesystem>
#include <nlohmann/json.hpp>
#include <set>

#include "qref/cases.h"
#include "tensor/boundary.h"
#include "tensor/error.h"

namespace qref {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;

std::string inside(const fs::path& folder, const std::string& name) {
  const fs::path path = fs::path(name).lexically_normal();
  if (path.empty() || path.is_absolute() || *path.begin() == "..") {
    usage_error("the file \"{}\" is not within the case's folder", name);
  }
  return (folder / path).string();
}

void write_case(OutputFiles& files, const fs::path& folder, const CaseContents& contents) {
  unwrap(files.add(inside(folder, contents.model.name), contents.model.bytes));
  for (const auto& [name, bytes] : contents.other_files) unwrap(files.add(inside(folder, name), bytes));

  Json json = {{"version", kCaseVersion}, {"model", contents.model.name}};
  if (contents.graph) json["graph"] = *contents.graph;
  if (!contents.flags.empty()) json["flags"] = contents.flags;
  json["ops"] = std::set(contents.ops.begin(), contents.ops.end());
  if (!contents.note.empty()) json["note"] = contents.note;

  // Files are numbered, as a file system may not tell two tensors' names apart.
  const auto add_tensor = [&](const char* role, std::size_t position, const Tensor& tensor) {
    const std::string name = text("{}{}.npy", role, position);
    unwrap(files.add(inside(folder, name), unwrap(to_npy(tensor))));
    return name;
  };
  json["inputs"] = Json::object();
  json["outputs"] = Json::object();
  for (std::size_t k = 0; k < contents.inputs.size(); ++k) {
    json["inputs"][contents.inputs[k].name] = add_tensor("input", k, contents.inputs[k].value);
  }
  for (std::size_t k = 0; k < contents.outputs.size(); ++k) {
    json["outputs"][contents.outputs[k].name]["file"] = add_tensor("output", k, contents.outputs[k].value);
  }
  try {
    unwrap(files.add(inside(folder, "case.json"), json.dump(2) + "\n"));
  } catch (const Json::type_error&) {
    unsupported("a name is not UTF-8, so case.json cannot hold it");
  }
}

}  // namespace

std::vector<std::string> case_flags(const LoadOptions& load, const RunOptions& run) {
  std::vector<std::string> flags;
  const auto add = [&](const char* option, const std::string& value) {
    if (!value.empty()) flags.insert(flags.end(), {option, value});
  };
  add("--webnn-layout", load.webnn_layout == ImageLayout::nchw ? "nchw" : "");
  add("--tosa-level", load.tosa_level);
  add("--tosa-profile", load.tosa_profile);
  add("--arithmetic", run.arithmetic);
  return flags;
}

Status add_case(OutputFiles& files, const std::string& folder, const CaseContents& contents) noexcept {
  return guarded([&] { write_case(files, folder, contents); });
}

}  // namespace qref
