#include <filesystem>
#include <map>

#include "api/model_contents.h"
#include "io/hex.h"
#include "io/npy.h"
#include "qref/dump.h"
#include "tensor/boundary.h"
#include "tensor/error.h"
#include "verify/dump/dump_map.h"

namespace qref {
namespace {

const char* extension_of(DumpFormat format) {
  return format == DumpFormat::npy ? ".npy" : format == DumpFormat::raw ? ".bin" : ".hex";
}

// A map's file is written in the form that its extension names, if it names one.
DumpFormat format_of(const std::string& file, DumpFormat otherwise) {
  const std::string extension = std::filesystem::path(file).extension().string();
  if (extension == ".npy") return DumpFormat::npy;
  if (extension == ".bin" || extension == ".raw") return DumpFormat::raw;
  return extension == ".hex" || extension == ".mem" ? DumpFormat::hex : otherwise;
}

std::string encode(const Tensor& tensor, DumpFormat format) {
  if (format == DumpFormat::npy) return encode_npy(tensor);
  if (format == DumpFormat::hex) return encode_hex(tensor);
  return tensor.size() == 0 ? "" : std::string(tensor.data<char>(), tensor.byte_size());
}

}  // namespace

Status write_dump(const Model& model, const std::vector<NamedTensor>& tensors, const std::string& folder,
                  const DumpOptions& options, OutputFiles& files) noexcept {
  return guarded([&] {
    const Model::Contents& contents = model.contents();
    std::map<std::string, Tensor> by_name;
    std::vector<TensorInfo> names;
    std::vector<MapEntry> entries;
    for (const auto& [name, value] : tensors) {
      if (!by_name.emplace(name, value).second)
        usage_error("two tensors are named \"{}\", so one file cannot hold both", name);
      names.push_back({name});
      entries.push_back({.file = file_name_for(name) + extension_of(options.format), .tensor = name});
    }
    if (!options.map_file.empty()) {
      files.protect(options.map_file);
      entries = read_map(options.map_file, contents.options.limits);
    }
    std::vector<IndexEntry> index;
    for (const MapEntry& entry : entries) {
      const auto found = by_name.find(entry.tensor);
      if (found == by_name.end())
        usage_error("the map names \"{}\", which the run did not give{}", entry.tensor,
                    suggestion(entry.tensor, names));
      const Tensor& value = found->second;
      unwrap(files.add(folder + "/" + entry.file, encode(entry.store(value), format_of(entry.file, options.format))));
      TensorInfo info{.type = value.type(), .shape = value.shape()};
      if (const auto id = contents.readable.find(entry.tensor); id != contents.readable.end()) {
        info.quantization = contents.tensors[id->second].quantization;
      }
      index.push_back({entry, info});
    }
    unwrap(files.add(folder + "/index.json", index_text(index)));
  });
}

}  // namespace qref
