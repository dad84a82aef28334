#include "loaders/tflite/file/source.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "loaders/tflite/file/codes.h"
#include "loaders/tflite/file/sparse.h"
#include "tensor/elements.h"
#include "tensor/error.h"

namespace qref::tflite {
namespace {

// Runs `work`, and starts any error's message with `subject`.
template <class Work>
void about(const std::string& subject, Work&& work) {
  try {
    work();
  } catch (Error& error) {
    error.status.reason = text("{}: {}", subject, error.status.reason);
    throw;
  }
}

// These custom operators hold a whole network as an accelerator's machine code.
void refuse_if_compiled(std::string_view custom_code) {
  constexpr std::pair<std::string_view, std::string_view> kCompilers[] = {
      {"ethos-u", "Vela for an Ethos-U"},
      {"edgetpu-custom-op", "the Edge TPU compiler"},
      {"DISPATCH_OP", "a LiteRT compiler plugin"},
  };
  for (const auto& [code, compiler] : kCompilers) {
    if (code != custom_code) continue;
    unsupported(
        "the file was compiled by {}, so its layers have become machine code in the custom operator \"{}\": give the "
        ".tflite file that the compiler was given",
        compiler, code);
  }
}

TensorId tensor_id(Dim index, const Subgraph& graph, std::string_view role) {
  require(0 <= index && index < std::ssize(graph.tensors), "{} include tensor {}, but the subgraph has {} tensors",
          role, index, graph.tensors.size());
  return static_cast<TensorId>(index);
}

enum class Omissions { refused, allowed };

std::vector<TensorId> tensor_ids(const Table& table, const std::string& name, const Subgraph& graph,
                                 Omissions omissions = Omissions::refused) {
  const std::string role = "its " + name;
  std::vector<TensorId> ids;
  for (const Dim index : table.numbers(name)) {
    ids.push_back(index == kOmitted && omissions == Omissions::allowed ? kOmitted : tensor_id(index, graph, role));
  }
  return ids;
}

// A tensor keeps its name if no other has it, or is about to be given it.
void make_names_unique(std::vector<FileTensor>& tensors) {
  std::multimap<std::string, std::size_t> holders;
  for (std::size_t i = 0; i < tensors.size(); ++i) holders.emplace(tensors[i].name, i);
  std::vector<std::size_t> to_rename;
  const auto take_from_holders = [&](const std::string& name) {
    const auto [first, last] = holders.equal_range(name);
    for (auto holder = first; holder != last; ++holder) to_rename.push_back(holder->second);
    holders.erase(first, last);
  };
  for (const FileTensor& tensor : tensors) {
    if (tensor.name.empty() || holders.count(tensor.name) > 1) take_from_holders(tensor.name);
  }
  while (!to_rename.empty()) {
    const std::size_t i = to_rename.back();
    to_rename.pop_back();
    tensors[i].name = text("tensor{}", i);
    take_from_holders(tensors[i].name);
  }
}

void read_shape(const Table& table, FileTensor& tensor) {
  tensor.shape = tensor.open_shape = table.numbers("shape");
  const Dims signature = table.numbers("shape_signature");
  for (std::size_t axis = 0; signature.size() == tensor.shape.size() && axis < signature.size(); ++axis) {
    if (signature[axis] == -1) tensor.open_shape[axis] = kUnknownExtent;
  }
}

void read_scales(const Table& quantization, FileTensor& tensor) {
  tensor.scales = quantization.reals("scale");
  if (tensor.scales.empty()) return;
  tensor.zero_points = quantization.numbers("zero_point");
  require(tensor.zero_points.size() == tensor.scales.size(), "it has {} scales and {} zero points, expected as many",
          tensor.scales.size(), tensor.zero_points.size());
  // Old converters give a depthwise layer's bias the axis of its weights.
  const Dim rank = std::ssize(tensor.shape);
  const Dim axis = tensor.channel_axis = rank <= 1 ? 0 : quantization.number("quantized_dimension");
  require(0 <= axis && axis < std::max<Dim>(rank, 1), "quantized_dimension is {}, expected an axis of {}", axis,
          tensor.shape);
  const Dim channels = rank == 0 ? 1 : tensor.shape[axis];
  require(!tensor.is_per_channel() || std::ssize(tensor.scales) == channels,
          "it has {} scales, expected 1 or one for each index of axis {} of {}", tensor.scales.size(), axis,
          tensor.shape);
}

// Blockwise scales are other tensors' values, so this comes after those have been read.
void read_details(const Table& quantization, const Subgraph& graph, FileTensor& tensor) {
  const std::string kind = quantization.enumerator("details_type");
  if (kind == "NONE") return;
  if (kind != "BlockwiseQuantization") {
    tensor.refusal = text("has quantization details of the kind {}", kind);
    return;
  }
  const Table details = quantization.union_table("details");
  const auto constant = [&](const std::string& name) {
    const FileTensor& found = graph.tensors[tensor_id(details.number(name), graph, "its blocks' " + name)];
    require(static_cast<bool>(found.value), "its blocks' {} are \"{}\", expected a constant", name, found.name);
    return found.value;
  };
  const Blocks blocks{details.number("block_size"), constant("scales"),
                      details.number("zero_points") < 0 ? Tensor() : constant("zero_points")};
  Dims along_last_axis(std::max<std::size_t>(tensor.shape.size(), 1), 1);
  along_last_axis.back() = blocks.size;
  if (const Dims block_shape = details.numbers("block_shape"); !block_shape.empty() && block_shape != along_last_axis) {
    tensor.refusal = text("has blocks of shape {}", block_shape);
    return;
  }
  require(blocks.size > 0, "block_size is {}, expected 1 or more", blocks.size);
  tensor.blocks = blocks;
}

// Users are shown a tensor's name at each use, so a small file with a long name could fill the memory.
void check_names_fit(const Source& source, Dim file_size) {
  const Dim most = std::max<Dim>(64 * file_size, 64 << 20);
  Dim total = 0;
  const auto count = [&](const Subgraph& graph, const std::vector<TensorId>& ids) {
    for (const TensorId id : ids) total += id == kOmitted ? 0 : std::ssize(graph.tensors[id].name);
    if (total > most) unsupported("the file uses its tensors' names so often that they come to over {} bytes", most);
  };
  for (const Subgraph& graph : source.subgraphs) {
    count(graph, graph.inputs);
    count(graph, graph.outputs);
    for (const FileOperator& op : graph.operators) {
      count(graph, op.inputs);
      count(graph, op.outputs);
    }
  }
  for (const Signature& signature : source.signatures) {
    for (const auto& [name, id] : signature.inputs) count(source.subgraphs[signature.subgraph], {id});
    for (const auto& [name, id] : signature.outputs) count(source.subgraphs[signature.subgraph], {id});
  }
}

class Reader {
 public:
  Reader(std::string_view bytes, const Limits& limits)
      : bytes_(bytes), limits_(limits), flatbuffer_(schema(), bytes, false, limits) {}

  Source read() {
    const Table model = flatbuffer_.root();
    require(model.number("version") == 3, "the schema's version is {}, expected 3", model.number("version"));
    for (const Table& code : model.tables("operator_codes")) codes_.push_back(read_code(code));
    for (const Table& buffer : model.tables("buffers")) {
      const std::string_view data = buffer.bytes("data");
      buffers_.push_back(data.empty() ? outside(buffer, "offset", "size") : data);
    }
    Source source;
    for (const Table& graph : model.tables("subgraphs")) {
      const auto read_one = [&] { source.subgraphs.push_back(read_subgraph(graph)); };
      source.subgraphs.empty() ? read_one() : about(text("subgraph {}", source.subgraphs.size()), read_one);
    }
    require(!source.subgraphs.empty(), "the model has no subgraph");
    for (const Table& signature : model.tables("signature_defs")) {
      source.signatures.push_back(read_signature(signature, source));
    }
    check_names_fit(source, std::ssize(bytes_));
    return source;
  }

 private:
  // An operator with only what its code says.
  static FileOperator read_code(const Table& table) {
    // Old files have only the narrow field, and new ones hold 127 there for any larger code.
    const Dim code = std::max(table.number("deprecated_builtin_code"), table.number("builtin_code"));
    const bool is_custom = code == kCustomCode;
    return {is_custom ? std::string(table.bytes("custom_code")) : operator_name(code), is_custom,
            table.number("version")};
  }

  // Bytes that follow the FlatBuffer, as in a file of more than 2 GiB. Offsets of 0 and 1 mean that there are none.
  std::string_view outside(const Table& table, const std::string& offset_field, const std::string& size_field) const {
    const auto offset = static_cast<std::uint64_t>(table.number(offset_field));
    const auto size = static_cast<std::uint64_t>(table.number(size_field));
    if (offset <= 1) return {};
    require(offset <= bytes_.size() && size <= bytes_.size() - offset,
            "the file is truncated or corrupt: it has {} bytes, but refers to {} at offset {}", bytes_.size(), size,
            offset);
    return bytes_.substr(offset, size);
  }

  Subgraph read_subgraph(const Table& table) {
    Subgraph graph{std::string(table.bytes("name"))};
    const std::vector<Table> tensors = table.tables("tensors");
    for (const Table& tensor : tensors) graph.tensors.push_back({std::string(tensor.bytes("name"))});
    make_names_unique(graph.tensors);
    for (const Table& op : table.tables("operators")) {
      about(text("operation {}", graph.operators.size()), [&] { graph.operators.push_back(read_operator(op, graph)); });
    }
    for (const FileOperator& op : graph.operators) {
      if (op.is_custom) refuse_if_compiled(op.type);
    }
    const auto for_each_tensor = [&](auto work) {
      for (std::size_t i = 0; i < tensors.size(); ++i) {
        about(text("tensor \"{}\"", graph.tensors[i].name), [&] { work(tensors[i], graph.tensors[i]); });
      }
    };
    for_each_tensor([&](const Table& from, FileTensor& tensor) { read_tensor(from, tensor); });
    for_each_tensor([&](const Table& from, FileTensor& tensor) {
      if (from.has("quantization")) read_details(from.table("quantization"), graph, tensor);
    });
    graph.inputs = tensor_ids(table, "inputs", graph);
    graph.outputs = tensor_ids(table, "outputs", graph);
    return graph;
  }

  FileOperator read_operator(const Table& table, const Subgraph& graph) {
    const Dim index = table.number("opcode_index");
    require(index < std::ssize(codes_), "opcode_index is {}, but there are {} operator_codes", index, codes_.size());
    FileOperator op = codes_[index];
    op.inputs = tensor_ids(table, "inputs", graph, Omissions::allowed);
    op.outputs = tensor_ids(table, "outputs", graph);
    op.intermediates = tensor_ids(table, "intermediates", graph);
    const std::string options = table.number("builtin_options_2_type") == 0 ? "builtin_options" : "builtin_options_2";
    op.options_table = table.enumerator(options + "_type");
    op.options = table.union_fields(options);
    std::string_view custom = table.bytes("custom_options");
    if (custom.empty()) custom = outside(table, "large_custom_options_offset", "large_custom_options_size");
    hold(std::ssize(custom) + std::ssize(op.type));
    op.custom_options = custom;
    return op;
  }

  void read_tensor(const Table& table, FileTensor& tensor) {
    tensor.type_name = table.enumerator("type");
    tensor.type = element_type(tensor.type_name);
    tensor.is_variable = table.number("is_variable") != 0;
    read_shape(table, tensor);
    if (table.has("quantization")) read_scales(table.table("quantization"), tensor);

    const Dim buffer = table.number("buffer");
    require(buffer == 0 || buffer < std::ssize(buffers_), "its buffer is number {}, but there are {}", buffer,
            buffers_.size());
    if (table.number("external_buffer") != 0) unsupported("its data is in another file");
    if (tensor.type == ElementType::undefined) {
      tensor.refusal = text("has the type {}", tensor.type_name);
      return;
    }
    const std::string_view data = buffer == 0 ? std::string_view() : buffers_[buffer];
    require(data.empty() || !tensor.is_variable, "it is a variable, but has data");
    const Spec spec{tensor.type, tensor.shape};
    if (table.has("sparsity")) {
      check_limits(spec, limits_);
      hold(checked_multiply(element_count(spec.shape), 2 * sizeof(Dim)));  // With the positions that fill it.
      tensor.is_sparse = true;
      tensor.value = densified(spec, table.table("sparsity"), data);
    } else if (!data.empty()) {
      tensor.value = constant(spec, buffer);
    }
  }

  // Tensors that share a buffer share their elements.
  Tensor constant(const Spec& spec, Dim buffer) {
    const Dim needed = packed_size(spec.type, spec.shape);
    require(needed <= std::ssize(buffers_[buffer]), "its buffer has {} bytes, but {} takes {}", buffers_[buffer].size(),
            spec, needed);
    check_limits(spec, limits_);
    const Dim count = element_count(spec.shape);
    Tensor& elements = constants_[{buffer, spec.type, count}];
    if (!elements) {
      hold(count * static_cast<Dim>(element_size(spec.type)));
      elements = unpack(spec.type, spec.shape, buffers_[buffer]);
    }
    return reshaped(elements, spec.shape);
  }

  void hold(Dim bytes) {
    held_bytes_ = checked_add(held_bytes_, bytes);
    if (held_bytes_ > limits_.memory_bytes) {
      past_limit(Limit::memory_bytes, "the constants are past the memory limit of {} bytes", limits_.memory_bytes);
    }
  }

  static Signature read_signature(const Table& table, const Source& source) {
    Signature signature{std::string(table.bytes("signature_key")), table.number("subgraph_index")};
    about(text("signature \"{}\"", signature.key), [&] {
      require(signature.subgraph < std::ssize(source.subgraphs), "it names subgraph {}, but there are {}",
              signature.subgraph, source.subgraphs.size());
      const auto read_names = [&](const std::string& side) {
        Signature::Names names;
        for (const Table& entry : table.tables(side)) {
          names.emplace_back(entry.bytes("name"), tensor_id(entry.number("tensor_index"),
                                                            source.subgraphs[signature.subgraph], "its " + side));
        }
        return names;
      };
      signature.inputs = read_names("inputs");
      signature.outputs = read_names("outputs");
    });
    return signature;
  }

  std::string_view bytes_;
  const Limits& limits_;
  FlatBuffer flatbuffer_;
  std::vector<FileOperator> codes_;
  std::vector<std::string_view> buffers_;
  std::map<std::tuple<Dim, ElementType, Dim>, Tensor> constants_;  // By buffer, type and number of elements.
  Dim held_bytes_ = 0;
};

}  // namespace

float FileTensor::scale() const {
  require(scales.size() == 1, "\"{}\" is {} with {} scales, expected one", name, type, scales.size());
  require(std::isfinite(scales[0]) && scales[0] > 0, "\"{}\" has the scale {}, expected a positive one", name,
          scales[0]);
  return scales[0];
}

Dim FileTensor::zero_point() const {
  require(zero_points.size() == 1, "\"{}\" is {} with {} scales, expected one", name, type, scales.size());
  require(is_integer(type) && lowest(type) <= zero_points[0] && zero_points[0] <= highest(type),
          "\"{}\" is {} with the zero point {}, expected an integer type that holds it", name, type, zero_points[0]);
  return zero_points[0];
}

Source read_source(std::string_view bytes, const Limits& limits) { return Reader(bytes, limits).read(); }

}  // namespace qref::tflite
