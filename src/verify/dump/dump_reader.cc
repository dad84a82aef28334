#include <algorithm>
#include <filesystem>
#include <map>

#include "io/files.h"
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

// Tells which of a list of names a file is named for. A name that is listed twice has its first position.
class Matcher {
 public:
  void add(const std::vector<TensorInfo>& tensors) {
    for (const TensorInfo& tensor : tensors) {
      const std::size_t k = names_.size();
      names_.push_back(tensor.name);
      if (!exact_.emplace(tensor.name, k).second) continue;
      encoded_.emplace(file_name_for(tensor.name), k);
      loose_[with_underscores(tensor.name)].push_back(k);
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
      const auto [first, second] = std::minmax(names_[fits[0]], names_[fits[1]]);
      file_error(file, text("could be \"{}\" or \"{}\": say which in a map file", first, second));
    }
    return fits[0];
  }

 private:
  std::vector<std::string> names_;
  std::map<std::string, std::size_t> exact_;
  std::map<std::string, std::size_t> encoded_;
  std::map<std::string, std::vector<std::size_t>> loose_;
};

// All but folders, so that a broken link is not passed over.
std::vector<std::string> files_in(const std::string& folder) {
  std::vector<std::string> files;
  std::error_code error;
  for (fs::recursive_directory_iterator at(folder, error); !error && at != fs::end(at); at.increment(error)) {
    if (std::error_code ignored; !fs::is_directory(at->symlink_status(ignored)))
      files.push_back(at->path().lexically_relative(folder).generic_string());
  }
  if (error) file_error(folder, "cannot be read as a folder: " + error.message());
  return files;
}

// `role` says why the file has to be there. A pipe or a device could be read for ever.
void check_ordinary(const fs::path& path, const std::string& role) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (fs::is_regular_file(status)) return;
  std::string fault = "is not an ordinary file";
  if (status.type() == fs::file_type::not_found) {
    fault = fs::is_symlink(path, error) ? "is a link that leads nowhere" : "is missing";
  } else if (error) {
    fault = "cannot be read: " + error.message();
  }
  file_error(path.string(), text("{}, but it {}", role, fault));
}

// The tensor's shape, if the model or the map gives all of it.
std::optional<Shape> known_shape(const MapEntry& entry, const TensorInfo& wanted) {
  const bool declared = is_fully_known(wanted.shape);
  if (!entry.tensor_shape) return declared ? wanted.shape : std::nullopt;
  if (matches(*entry.tensor_shape, wanted.shape)) return entry.tensor_shape;
  if (declared && (entry.tensor_shape == entry.stored_shape(*wanted.shape) || entry.tensor_shape->size() == 1))
    return wanted.shape;
  usage_error("the map gives it shape {}, but \"{}\" is {}", *entry.tensor_shape, wanted.name, describe(wanted));
}

// The shape of a tensor that the model leaves open. It is the file's own, or else follows from the number of elements.
Shape shape_from_file(const Tensor& stored, bool states_shape, const MapEntry& entry, const TensorInfo& wanted) {
  const bool is_flat = stored.rank() == 1 && (wanted.shape ? wanted.shape->size() != 1 : !states_shape);
  if (!is_flat && !entry.rearranges()) {
    if (matches(stored.shape(), wanted.shape)) return stored.shape();
    usage_error("it has shape {}, but \"{}\" is {}", stored.shape(), wanted.name, describe(wanted));
  }
  if (wanted.shape && std::ranges::count(*wanted.shape, kUnknownExtent) == 1) {
    const auto with_extent = [&](Dim extent) {
      Shape shape = *wanted.shape;
      std::ranges::replace(shape, kUnknownExtent, extent);
      return shape;
    };
    // Padding along the open axis would hide its extent.
    const Dim slice = element_count(entry.stored_shape(with_extent(1)));
    if (slice > 0 && element_count(entry.stored_shape(with_extent(2))) == 2 * slice) {
      if (stored.size() % slice == 0) return with_extent(stored.size() / slice);
      usage_error("it has {} elements, expected a multiple of {} for \"{}\", which is {}", stored.size(), slice,
                  wanted.name, describe(wanted));
    }
  }
  usage_error("\"{}\" is {}, which leaves its shape open: give its \"shape\" in a map, as a dump's index.json does",
              wanted.name, describe(wanted));
}

Tensor read_entry(const std::string& path, const MapEntry& entry, const TensorInfo& wanted, const Limits& limits) {
  check_ordinary(path, text("it is named for \"{}\"", wanted.name));
  try {
    const std::optional<Shape> known = known_shape(entry, wanted);
    ExpectedFile expected{entry.form, entry.type == ElementType::undefined ? wanted.type : entry.type};
    if (known) expected.shape = entry.stored_shape(*known);
    const auto [stored, states_shape] = read_dump_file(path, expected, limits);
    const Shape shape = known ? *known : shape_from_file(stored, states_shape, entry, wanted);
    const Shape in_file = entry.stored_shape(shape);
    if (stored.rank() > 1 && stored.shape() != in_file) {
      usage_error("it has shape {}, expected {} or a flat one for \"{}\"; a map's \"axes\" can state another layout",
                  stored.shape(), in_file, wanted.name);
    }
    if (stored.size() != element_count(in_file)) {
      const char* hint = states_shape ? "" : "; a row or column of indices would count, and a decimal comma parts two";
      usage_error("it has {} elements, expected the {} of shape {} for \"{}\"{}", stored.size(), element_count(in_file),
                  in_file, wanted.name, stored.size() > element_count(in_file) ? hint : "");
    }
    return entry.rearranges() ? entry.load(stored, shape) : reshaped(stored, shape);
  } catch (Error& error) {
    error.status.file = path;
    throw;
  }
}

// The files of the folder, each with its entry if the map has one.
std::map<std::string, std::optional<MapEntry>> list_files(const std::string& folder, const std::string& map_file,
                                                          const Limits& limits) {
  std::map<std::string, std::optional<MapEntry>> files;
  for (const std::string& file : files_in(folder)) {
    std::error_code error;
    if (file != "index.json" && !fs::equivalent(fs::path(folder) / file, map_file, error)) files[file];
  }
  if (map_file.empty()) return files;
  for (const MapEntry& entry : read_map(map_file, limits)) {
    check_ordinary(fs::path(folder) / entry.file, text("the map lists it for \"{}\"", entry.tensor));
    files[entry.file] = entry;
  }
  return files;
}

}  // namespace

Result<DeviceDump> read_dump(const std::string& folder, const std::vector<TensorInfo>& wanted,
                             const std::string& map_file, const Limits& limits,
                             const std::vector<TensorInfo>& others) noexcept {
  return guarded([&] {
    Matcher matcher;
    matcher.add(wanted);
    matcher.add(others);

    DeviceDump dump;
    std::map<std::size_t, MapEntry> found;
    for (const auto& [file, listed] : list_files(folder, map_file, limits)) {
      const auto k = listed ? matcher.tensor_named(listed->tensor) : matcher.tensor_of(file);
      if (std::error_code error; !k || *k >= wanted.size() || fs::is_directory(fs::path(folder) / file, error)) {
        dump.unmatched.push_back(file);
      } else if (const auto [other, is_new] = found.emplace(*k, listed.value_or(MapEntry{.file = file})); !is_new) {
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
