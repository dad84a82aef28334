#include "verify/dump/entry_reader.h"

#include <algorithm>

#include "io/files.h"
#include "tensor/elements.h"
#include "tensor/error.h"

namespace qref {
namespace {

namespace fs = std::filesystem;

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
  if (entry.flat_shape && matches(*entry.flat_shape, wanted.shape)) return *entry.flat_shape;
  usage_error("\"{}\" is {}, which leaves its shape open: give its \"shape\" in a map, as a dump's index.json does",
              wanted.name, describe(wanted));
}

}  // namespace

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

Tensor read_entry(const std::string& path, const MapEntry& entry, const TensorInfo& wanted, const Limits& limits) {
  check_ordinary(path, text("it is named for \"{}\"", wanted.name));
  return decode_entry(read_file(path, limits), path, entry, wanted, limits);
}

Tensor decode_entry(std::string_view bytes, const std::string& path, const MapEntry& entry, const TensorInfo& wanted,
                    const Limits& limits) {
  try {
    const std::optional<Shape> known = known_shape(entry, wanted);
    ExpectedFile expected{entry.form, entry.type == ElementType::undefined ? wanted.type : entry.type};
    if (known) expected.shape = entry.stored_shape(*known);
    if (!known && !entry.rearranges()) expected.open_shape = wanted.shape;
    const auto [stored, states_shape] = decode_dump_file(bytes, path, expected, limits);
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

}  // namespace qref
