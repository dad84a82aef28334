#include "verify/dump/dump_map.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "api/json_file.h"
#include "io/files.h"
#include "ops/movement.h"
#include "qref/files.h"
#include "tensor/elements.h"
#include "tensor/error.h"

namespace qref {
namespace {

constexpr int kVersion = 1;

Tensor apply(const ops::Operator& op, const std::vector<Tensor>& operands) { return op.evaluate(operands)[0]; }

Dims axes_for(const MapEntry& entry, Dim rank) {
  Dims sorted = entry.axes.value_or(iota(rank));
  std::ranges::sort(sorted);
  if (sorted != iota(rank))
    usage_error("the map's axes for \"{}\" are {}, expected each of its {} once", entry.tensor, *entry.axes, rank);
  return entry.axes.value_or(sorted);
}

MapEntry entry_of(const Json& object) {
  const std::set<std::string> keys = {"file",   "tensor",           "type",         "form",
                                      "axes",   "channel_multiple", "channel_axis", "shape",
                                      "scales", "zero_point",       "scale_axis",   "block_size"};
  MapEntry entry{.file = required(object, "file", Json::value_t::string).get<std::string>(),
                 .tensor = required(object, "tensor", Json::value_t::string).get<std::string>()};
  for (const auto& item : object.items()) {
    if (!keys.contains(item.key()))
      usage_error("\"{}\" is no key, expected one of: {}", item.key(), std::vector(keys.begin(), keys.end()));
  }
  const std::filesystem::path file(entry.file);
  if (file.empty() || file.has_root_path() || std::find(file.begin(), file.end(), "..") != file.end()) {
    usage_error("the file is \"{}\", expected a path inside the dump's folder", entry.file);
  }
  entry.file = file.lexically_normal().generic_string();
  if (object.contains("type")) {
    const std::string name = string_at(object, "type");
    entry.type = element_type_named(name);
    if (entry.type == ElementType::undefined)
      usage_error("the type is \"{}\", expected one such as int8 or float32", name);
  }
  if (object.contains("form")) entry.form = form_named(string_at(object, "form"));
  if (const Json* shape = member(object, "shape", Json::value_t::array)) {
    Shape& extents = entry.tensor_shape.emplace();
    for (const Json& extent : *shape) extents.push_back(integer_of(extent, "shape"));
    if (std::ranges::any_of(extents, [](Dim extent) { return extent < 0; }))
      usage_error("the shape is {}, expected no extent below 0", extents);
  }
  if (const Json* axes = member(object, "axes", Json::value_t::array)) {
    entry.axes.emplace();
    for (const Json& axis : *axes) entry.axes->push_back(integer_of(axis, "axes"));
  }
  entry.channel_multiple = integer_at(object, "channel_multiple", entry.channel_multiple);
  entry.channel_axis = integer_at(object, "channel_axis", entry.channel_axis);
  if (entry.channel_multiple < 1 || entry.channel_multiple > 65536) {
    usage_error("channel_multiple is {}, expected 1 to 65536", entry.channel_multiple);
  }
  return entry;
}

}  // namespace

Shape MapEntry::stored_shape(const Shape& shape) const {
  const Dim rank = std::ssize(shape);
  Shape stored;
  for (const Dim axis : axes_for(*this, rank)) stored.push_back(shape[axis]);
  if (channel_multiple == 1) return stored;
  if (channel_axis < -rank || channel_axis >= rank) {
    usage_error("the map's channel_axis for \"{}\" is {}, but it has {} axes", tensor, channel_axis, rank);
  }
  Dim& channels = stored[channel_axis < 0 ? channel_axis + rank : channel_axis];
  channels = (channels + channel_multiple - 1) / channel_multiple * channel_multiple;
  return stored;
}

Tensor MapEntry::store(const Tensor& value) const {
  Tensor stored = type == ElementType::undefined ? value : unwrap(conform(value, {.name = tensor, .type = type}));
  if (axes) stored = apply(ops::Operator(ops::Transpose{axes_for(*this, value.rank())}), {stored});
  ops::Pad pad{Dims(value.rank()), stored_shape(value.shape())};
  for (Dim axis = 0; axis < value.rank(); ++axis) pad.after[axis] -= stored.dim(axis);
  return channel_multiple == 1 ? stored : apply(ops::Operator(pad), {stored, Tensor()});
}

Tensor MapEntry::load(const Tensor& stored, const Shape& shape) const {
  const Dims of_file = strides_of(stored_shape(shape));
  const Dims order = axes_for(*this, std::ssize(shape));
  Dims strides(shape.size());
  for (std::size_t axis = 0; axis < order.size(); ++axis) strides[order[axis]] = of_file[axis];
  Tensor value = allocate(stored.type(), shape);
  copy_strided(stored, 0, strides, value);
  return value;
}

// A text that is no JSON but has the word is a map with a mistake, which read_map() will name.
bool lists_tensors(const std::string& path, const Limits& limits) {
  const std::string source = read_file(path, limits, Limit::json_bytes);
  const Json json = Json::parse(source, nullptr, /*allow_exceptions=*/false, /*ignore_comments=*/true);
  if (json.is_discarded()) return source.find("\"tensors\"") != std::string::npos;
  return json.contains("tensors") && json["tensors"].is_structured();
}

std::vector<MapEntry> read_map(const std::string& path, const Limits& limits) {
  std::vector<MapEntry> entries;
  read_json(path, limits, [&](const Json& map) {
    if (const Dim version = integer_at(map, "version", kVersion); version != kVersion) {
      usage_error("the map's version is {}, expected {}", version, kVersion);
    }
    std::set<std::string> files;
    for (const Json& object : required(map, "tensors", Json::value_t::array)) {
      try {
        MapEntry entry = entry_of(object);
        if (!files.insert(entry.file).second) usage_error("the file \"{}\" is listed twice", entry.file);
        entries.push_back(std::move(entry));
      } catch (const Error& error) {
        if (error.status.verdict != Verdict::usage) throw;
        usage_error("entry {}: {}", entries.size(), error.status.reason);
      }
    }
  });
  return entries;
}

std::string index_text(const std::vector<IndexEntry>& entries) {
  std::string out = text("{{\"version\": {}, \"tensors\": [", kVersion);
  for (const auto& [entry, spec, scales] : entries) {
    nlohmann::ordered_json object = {{"tensor", entry.tensor},
                                     {"file", entry.file},
                                     {"type", to_string(entry.type == ElementType::undefined ? spec.type : entry.type)},
                                     {"shape", spec.shape}};
    if (entry.form && entry.form != form_by_extension(entry.file)) object["form"] = name_of(*entry.form);
    if (entry.axes) object["axes"] = *entry.axes;
    if (entry.channel_multiple != 1) {
      object["channel_multiple"] = entry.channel_multiple;
      object["channel_axis"] = entry.channel_axis;
    }
    if (scales) {
      object["scales"] = scales->scales;
      object["zero_point"] = scales->zero_points;
      if (scales->zero_points.size() == 1) object["zero_point"] = scales->zero_points[0];
      if (scales->scales.size() > 1) object["scale_axis"] = scales->axis;
      if (scales->block_size > 0) object["block_size"] = scales->block_size;
    }
    out += (out.ends_with('[') ? "\n  " : ",\n  ") + object.dump(-1, ' ', false, Json::error_handler_t::replace);
  }
  return out + "\n]}\n";
}

}  // namespace qref
