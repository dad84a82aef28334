#include "loaders/tosa/source.h"

#include <algorithm>
#include <array>
#include <unordered_set>

#include "loaders/tosa/json_outline.h"
#include "tensor/elements.h"
#include "tensor/error.h"

namespace qref::tosa {
namespace {

using enum ElementType;

constexpr std::string_view kGraphSchema =
#include "graph.fbs.inc"
    ;
constexpr std::string_view kOperators0Schema =
#include "operators_0.fbs.inc"
    ;
constexpr std::string_view kOperators1Schema =
#include "operators_1.fbs.inc"
    ;
constexpr const char* kVersionSchema = R"(
  attribute "partial";
  table Version (partial) { _major: int = -1; _minor: int = -1; }
  table Graph (partial) { version: Version (required); }
  root_type Graph;)";

constexpr std::pair<std::string_view, ElementType> kTypes[] = {
    {"BOOL", boolean},         {"INT4", int4},          {"INT8", int8},     {"INT16", int16},
    {"INT32", int32},          {"INT48", int48},        {"UINT8", uint8},   {"UINT16", uint16},
    {"SHAPE", kShapeType},     {"FP16", float16},       {"BF16", bfloat16}, {"FP32", float32},
    {"FP8E4M3", float8e4m3fn}, {"FP8E5M2", float8e5m2},
};

struct VersionFacts {
  const char* name;
  Dim last_operator;  // Numbers in the schema.
  Dim last_type;
};

// In the order of Version.
constexpr std::array<VersionFacts, 4> kVersions{{{"0.70", 70, 11}, {"0.80", 72, 12}, {"1.0", 75, 12}, {"1.1", 75, 12}}};

std::string version_name(std::string_view bytes, bool is_json, const Limits& limits) {
  const FlatBuffer buffer(kVersionSchema, bytes, is_json, limits);
  const Table version = buffer.root().table("version");
  return text("{}.{}", version.number("_major"), version.number("_minor"));
}

Version read_version(const ModelFile& file, const JsonOutline& outline, const Limits& limits) {
  std::string name;
  try {
    if (!outline.version.empty()) name = version_name(text("{{version:{}}}", outline.version), true, limits);
  } catch (const Error&) {
    name.clear();  // Reading the whole file gives the error its place.
  }
  if (name.empty()) name = version_name(file.bytes, file.is_text, limits);
  for (std::size_t i = 0; i < kVersions.size(); ++i) {
    if (name == kVersions[i].name) return static_cast<Version>(i);
  }
  unsupported("the file is TOSA {}; the supported versions are 0.70, 0.80, 1.0, and 1.1 as far as it equals 1.0", name);
}

class Reader {
 public:
  Reader(const ModelFile& file, const Limits& limits)
      : file_(file), limits_(limits), outline_(file.is_text ? outline_of(file.bytes) : JsonOutline{}) {
    source_.version = read_version(file, outline_, limits);
  }

  Source read() && {
    const FlatBuffer buffer = parse();
    source_.patch = buffer.root().table("version").number("_patch");
    source_.is_draft = buffer.root().table("version").number("_draft") != 0;
    for (const Table& region : buffer.root().tables("regions")) {
      source_.regions.emplace_back(region.bytes("name"));
      for (const Table& block : region.tables("blocks")) source_.blocks.push_back(read_block(block));
    }
    return std::move(source_);
  }

 private:
  bool before_1_0() const { return source_.version < Version::v1_0; }
  const VersionFacts& facts() const { return kVersions[static_cast<std::size_t>(source_.version)]; }

  FlatBuffer parse() const {
    try {
      return {schema_of(source_.version), file_.bytes, file_.is_text, limits_};
    } catch (Error& error) {
      // The draft still grows, so a name that the schema lacks may well be legal.
      const std::string& reason = error.status.reason;
      if (source_.version == Version::v1_1 &&
          (reason.starts_with("unknown enum") || reason.starts_with("unknown field"))) {
        fail(Verdict::unsupported, "the file uses more than TOSA 1.0 has: " + reason, error.status.place);
      }
      throw;
    }
  }

  void note_newer(std::string feature) {
    require(source_.version == Version::v1_1, "TOSA {} has no {}", facts().name, feature);
    source_.draft_features.insert(std::move(feature));
  }

  static Place next_place(const std::vector<Place>& places, std::size_t& position) {
    return position < places.size() ? places[position++] : Place{};
  }

  Block read_block(const Table& table) {
    Block block{.name = std::string(table.bytes("name")),
                .region = source_.regions.size() - 1,
                .inputs = table.strings("inputs"),
                .outputs = table.strings("outputs")};
    const std::unordered_set<std::string> inputs(block.inputs.begin(), block.inputs.end());
    std::unordered_set<std::string> constants;
    for (const Table& entry : table.tables("operators")) {
      const FileOperator& op = block.operators.emplace_back(read_operator(entry, std::ssize(block.operators)));
      if (op.info.type == "CONST" || op.info.type == "CONST_SHAPE")
        constants.insert(op.outputs.begin(), op.outputs.end());
    }
    for (const Table& entry : table.tables("tensors")) {
      FileTensor tensor{.info = {.name = std::string(entry.bytes("name"))},
                        .place = next_place(outline_.tensors, tensors_read_)};
      const bool is_constant = constants.contains(tensor.info.name);
      tensor.is_lazy = is_constant && inputs.contains(tensor.info.name) && data_of(entry, tensor.info.name).empty();
      at_place(tensor.place, [&] { read_tensor(entry, is_constant && !tensor.is_lazy, tensor); });
      block.tensors.push_back(std::move(tensor));
    }
    for (const Table& entry : table.tables("shapes")) {
      FileTensor shape{.info = {std::string(entry.bytes("name")), kShapeType, Shape{entry.number("rank")}}};
      const bool is_constant = constants.contains(shape.info.name);
      shape.is_lazy = is_constant && inputs.contains(shape.info.name) && entry.bytes("data").empty();
      if (is_constant && !shape.is_lazy) shape.value = decode(shape.info, entry.bytes("data"));
      block.tensors.push_back(std::move(shape));
    }
    return block;
  }

  FileOperator read_operator(const Table& table, Dim index) {
    FileOperator op{.info = {.index = index,
                             .type = table.enumerator("op"),
                             .place = next_place(outline_.operators, operators_read_)},
                    .attributes = {table.enumerator("attribute_type"), table.union_fields("attribute")},
                    .inputs = table.strings("inputs"),
                    .outputs = table.strings("outputs")};
    within(op.info, [&] {
      if (table.number("op") > facts().last_operator) note_newer("operator " + op.info.type);
      const Field* is_unsigned = op.attributes.find("input_unsigned");
      if (op.info.type == "CAST" && is_unsigned != nullptr && is_unsigned->numbers[0] != 0) note_newer("unsigned CAST");
    });
    if (op.info.type == "CUSTOM") {
      for (const Field& field : op.attributes.fields) {
        if ((field.name == "operator_name" || field.name == "identifier") && op.info.name.empty())
          op.info.name = field.text;
      }
    }
    return op;
  }

  // The verdict waits until the operators have been checked, for which a negative extent is left open.
  void check_extents(const FileTensor& tensor, Shape& shape, bool may_have_data) {
    const auto is_bad = [&](Dim extent) {
      return extent < kUnknownExtent || (extent == 0 && tensor.info.type != kShapeType);
    };
    if (std::ranges::none_of(shape, is_bad)) return;
    const Status status{
        .verdict = Verdict::unpredictable,
        .reason = text("tensor \"{}\" has shape {}, but every extent must be at least 1", tensor.info.name, shape),
        .place = tensor.place};
    if (may_have_data) unwrap(status);
    if (source_.bad_extent.ok()) source_.bad_extent = status;
    for (Dim& extent : shape) extent = std::max(extent, kUnknownExtent);
  }

  void read_tensor(const Table& table, bool is_constant, FileTensor& tensor) {
    TensorInfo& info = tensor.info;
    if (table.number("is_unranked") == 0) info.shape = table.numbers("shape");
    if (table.number("block_shape") != 0 || table.number("scale_type") != 0) return note_newer("block-scaled tensors");
    if (table.number("type") > facts().last_type) return note_newer("type " + table.enumerator("type"));
    info.type = type_named(table.enumerator("type"));
    require(info.type != undefined, "tensor \"{}\" has no type", info.name);
    if (info.shape) check_extents(tensor, *info.shape, /*may_have_data=*/is_constant || table.number("variable") != 0);
    if (table.number("variable") != 0) {
      require(source_.version != Version::v0_70, "TOSA 0.70 has no variables, but \"{}\" is one", info.name);
      const std::string_view name = table.bytes("variable_name");
      tensor.variable = name.empty() ? info.name : std::string(name);
    }
    if (!is_constant && !tensor.variable) return;
    const std::string_view data = data_of(table, info.name);
    if (is_constant || !data.empty()) tensor.value = decode(info, data);
  }

  std::string_view data_of(const Table& tensor, const std::string& name) const {
    const auto offset = static_cast<std::uint64_t>(tensor.number("offset"));
    const auto size = static_cast<std::uint64_t>(tensor.number("size"));
    const std::string_view data = tensor.bytes("data");
    if (size == 0 || !data.empty()) return data;
    require(!file_.is_text && offset <= file_.bytes.size() && size <= file_.bytes.size() - offset,
            "the data of \"{}\", {} bytes at offset {}, lies outside the file", name, size, offset);
    return file_.bytes.substr(offset, size);
  }

  Tensor decode(const TensorInfo& info, std::string_view data) {
    require(is_fully_known(info.shape), "\"{}\" has data, but its shape is not given in full", info.name);
    const Shape& shape = *info.shape;
    ElementType stored = info.type;
    if (before_1_0() && info.type == bfloat16) stored = float32;
    if (before_1_0() && info.type == kShapeType) stored = int48;
    const Dim needed = packed_size(stored, shape);
    require(std::ssize(data) >= needed, "\"{}\" has {} bytes of data, but {} needs {}", info.name, data.size(),
            Spec{info.type, shape}, needed);
    check_limits({info.type, shape}, limits_);
    constant_bytes_ += element_count(shape) * static_cast<Dim>(element_size(info.type));
    if (constant_bytes_ > limits_.memory_bytes) {
      past_limit(Limit::memory_bytes, "the constants take more than the limit of {} bytes", limits_.memory_bytes);
    }

    Tensor value = unpack(stored, shape, data);
    if (info.type == int4) {
      const Dims elements = widen<Dim>(value);
      const Dim position = std::find(elements.begin(), elements.end(), -8) - elements.begin();
      if (position < value.size()) {
        invalid("element {} of \"{}\" is -8, outside TOSA's int4 range of -7 to 7", coordinates(position, shape),
                info.name);
      }
    }
    if (stored == info.type) return value;
    return stored == int48 ? tensor_of_integers(info.type, shape, widen<Dim>(value))
                           : tensor_of_floats(info.type, shape, widen<double>(value));
  }

  const ModelFile& file_;
  const Limits& limits_;
  JsonOutline outline_;
  Source source_;
  std::size_t operators_read_ = 0;
  std::size_t tensors_read_ = 0;
  Dim constant_bytes_ = 0;
};

}  // namespace

const char* to_string(Version version) { return kVersions[static_cast<std::size_t>(version)].name; }

ElementType type_named(std::string_view name) {
  for (const auto& [spelling, type] : kTypes) {
    if (spelling == name) return type;
  }
  return undefined;
}

std::string_view type_name(ElementType type) {
  for (const auto& [spelling, known] : kTypes) {
    if (known == type) return spelling;
  }
  return "UNKNOWN";
}

std::string schema_of(Version version) {
  return std::string(version < Version::v1_0 ? kOperators0Schema : kOperators1Schema).append(kGraphSchema);
}

const Field* Attributes::find(std::string_view name) const {
  const auto found = std::find_if(fields.begin(), fields.end(), [&](const Field& field) { return field.name == name; });
  return found == fields.end() ? nullptr : &*found;
}

const Field& Attributes::at(std::string_view name) const {
  const Field* field = find(name);
  if (field == nullptr)
    invalid("it needs an attribute with the field {}, but has {}", name, fields.empty() ? "none" : table);
  return *field;
}

Source with_binary64(Source source) {
  for (Block& block : source.blocks) {
    for (FileTensor& tensor : block.tensors) {
      if (!is_float(tensor.info.type)) continue;
      tensor.info.type = float64;
      if (tensor.value) tensor.value = tensor_of_floats(float64, tensor.value.shape(), widen<double>(tensor.value));
    }
  }
  return source;
}

Source read_source(const ModelFile& file, const Limits& limits) {
  if (file.is_text && std::ssize(file.bytes) > limits.json_bytes) {
    past_limit(Limit::json_bytes, "the JSON has {} bytes, past the limit of {}; a binary file may be larger",
               file.bytes.size(), limits.json_bytes);
  }
  return Reader(file, limits).read();
}

}  // namespace qref::tosa
