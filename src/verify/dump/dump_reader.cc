#include <algorithm>
#include <filesystem>
#include <map>

#include "api/recognize.h"
#include "io/files.h"
#include "io/hex.h"
#include "io/npy.h"
#include "loaders/common/words.h"
#include "qref/dump.h"
#include "tensor/boundary.h"
#include "tensor/elements.h"
#include "tensor/error.h"
#include "verify/dump/dump_map.h"

namespace qref {
namespace {

namespace fs = std::filesystem;

std::string with_underscores(std::string name) {
  for (char& c : name) {
    if (!is_alphanumeric(c)) c = '_';
  }
  return name;
}

// Tells which tensor a file is named for.
class Matcher {
 public:
  explicit Matcher(const std::vector<TensorInfo>& wanted) : wanted_(wanted) {
    for (std::size_t k = 0; k < wanted.size(); ++k) exact_.emplace(wanted[k].name, k);
    for (std::size_t k = 0; k < wanted.size(); ++k) {
      encoded_.emplace(file_name_for(wanted[k].name), k);
      loose_[with_underscores(wanted[k].name)].push_back(k);
    }
  }

  std::optional<std::size_t> tensor_named(const std::string& name) const {
    const auto found = exact_.find(name);
    return found == exact_.end() ? std::nullopt : std::optional(found->second);
  }

  // "y.accumulator" with no extension is not y, so the whole name is tried first.
  std::optional<std::size_t> tensor_of(const std::string& file) const {
    const std::string stem = fs::path(file).replace_extension().generic_string();
    for (const std::string& name : {file, stem}) {
      if (const auto found = encoded_.find(name); found != encoded_.end()) return found->second;
      if (const auto k = tensor_named(name)) return k;
    }
    const auto found = loose_.find(with_underscores(stem));
    if (found == loose_.end()) return std::nullopt;
    const std::vector<std::size_t>& fits = found->second;
    if (fits.size() > 1) {
      file_error(file, text("could be \"{}\" or \"{}\": say which in a map file", wanted_[fits[0]].name,
                            wanted_[fits[1]].name));
    }
    return fits[0];
  }

 private:
  const std::vector<TensorInfo>& wanted_;
  std::map<std::string, std::size_t> exact_;
  std::map<std::string, std::size_t> encoded_;
  std::map<std::string, std::vector<std::size_t>> loose_;
};

std::vector<std::string> files_in(const std::string& folder) {
  std::vector<std::string> files;
  std::error_code error;
  for (fs::recursive_directory_iterator at(folder, error); !error && at != fs::end(at); at.increment(error)) {
    if (std::error_code ignored; at->is_regular_file(ignored))
      files.push_back(at->path().lexically_relative(folder).generic_string());
  }
  if (error) file_error(folder, "cannot be read as a folder: " + error.message());
  std::ranges::sort(files);
  return files;
}

// Digits alone, of varying width, are as likely decimal as hex.
bool could_be_decimal(std::string_view bytes, ElementType type, Dim count) {
  const Dim digits = std::ranges::count_if(bytes, [](char c) { return '0' <= c && c <= '9'; });
  return bytes.find_first_not_of("0123456789 \t\r\n,") == std::string_view::npos && digits > count &&
         digits != count * ((bit_width(type) + 3) / 4);
}

// `count` is negative if the tensor's size is not known.
Tensor read_any_form(const std::string& path, ElementType type, Dim count, const Limits& limits) {
  const std::string bytes = read_file(path, limits);
  const std::string extension = fs::path(path).extension().string();
  if (is_npy(bytes) || extension == ".npy") return unwrap(read_tensor(path, limits));
  if (type == ElementType::undefined) return unwrap(read_tensor(path, limits));

  const auto size = static_cast<Dim>(element_size(type));
  const bool named_raw = extension == ".bin" || extension == ".raw";
  const bool named_hex = extension == ".hex" || extension == ".mem";
  const bool sized_raw = count < 0 ? named_raw && std::ssize(bytes) % size == 0 : std::ssize(bytes) == count * size;
  if (is_text(bytes) && !(sized_raw && named_raw)) {
    const Result<Tensor> words = guarded([&] { return decode_hex(bytes, type); });
    const bool is_hex = words.ok() && (count < 0 || words->size() == count);
    if (is_hex && !named_hex && could_be_decimal(bytes, type, words->size())) {
      usage_error("its words could be decimal or hex: if they are hex, name the file .hex");
    }
    if (is_hex || named_hex || !sized_raw) {
      if (const std::string mishap = known_mishap(bytes); !is_hex && !mishap.empty()) usage_error("{}", mishap);
      return unwrap(words);
    }
  }
  if (sized_raw && extension != ".pb") {
    Tensor stored = unwrap(Tensor::copy(type, {std::ssize(bytes) / size}, bytes.data(), bytes.size()));
    return unpack(type, stored.shape(), pack(stored));  // Whatever the spare bits of a narrow type hold.
  }
  Result<Tensor> proto = read_tensor(path, limits);
  if (proto.ok() || extension == ".pb" || count < 0) return unwrap(std::move(proto));
  if (const std::string mishap = known_mishap(bytes); !mishap.empty()) usage_error("{}", mishap);
  usage_error(
      "it is no .npy, hex or TensorProto file, and as raw data it has {} bytes, expected {} for {} elements of {}",
      bytes.size(), count * size, count, type);
}

Tensor read_entry(const std::string& path, const MapEntry& entry, const TensorInfo& wanted, const Limits& limits) {
  const ElementType type = entry.type == ElementType::undefined ? wanted.type : entry.type;
  const bool rearranged = entry.axes || entry.channel_multiple != 1;
  try {
    if (!is_fully_known(wanted.shape)) {
      if (rearranged)
        usage_error("\"{}\" is {}, too little to undo a layout: give it as an input", wanted.name, describe(wanted));
      return read_any_form(path, type, -1, limits);
    }
    const Shape shape = entry.stored_shape(*wanted.shape);
    const Tensor stored = read_any_form(path, type, element_count(shape), limits);
    if (stored.size() != element_count(shape)) {
      usage_error("it has {} elements, expected the {} of shape {} for \"{}\"", stored.size(), element_count(shape),
                  shape, wanted.name);
    }
    return rearranged ? entry.load(stored, *wanted.shape) : reshaped(stored, shape);
  } catch (Error& error) {
    error.status.file = path;
    throw;
  }
}

}  // namespace

Result<DeviceDump> read_dump(const std::string& folder, const std::vector<TensorInfo>& wanted,
                             const std::string& map_file, const Limits& limits) noexcept {
  return guarded([&] {
    const std::vector<std::string> files = files_in(folder);
    std::map<std::string, MapEntry> mapped;
    for (const MapEntry& entry : map_file.empty() ? std::vector<MapEntry>() : read_map(map_file, limits))
      mapped[entry.file] = entry;

    DeviceDump dump;
    const Matcher matcher(wanted);
    std::map<std::size_t, MapEntry> found;
    for (const std::string& file : files) {
      const auto listed = mapped.find(file);
      std::error_code error;
      if (listed == mapped.end() && (file == "index.json" || fs::equivalent(fs::path(folder) / file, map_file, error)))
        continue;
      const MapEntry entry = listed == mapped.end() ? MapEntry{.file = file} : listed->second;
      const auto k = listed == mapped.end() ? matcher.tensor_of(file) : matcher.tensor_named(entry.tensor);
      if (!k) {
        dump.unmatched.push_back(file);
      } else if (const auto [other, is_new] = found.emplace(*k, entry); !is_new) {
        file_error(folder, text("both {} and {} hold \"{}\", expected one file for each tensor", other->second.file,
                                file, wanted[*k].name));
      }
    }
    for (const auto& [k, entry] : found) {
      dump.tensors.push_back(
          {wanted[k].name, read_entry((fs::path(folder) / entry.file).string(), entry, wanted[k], limits)});
    }
    return dump;
  });
}

}  // namespace qref
