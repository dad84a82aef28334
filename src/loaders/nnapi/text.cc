// Fills the plain-struct model from the text form. No other file of this loader uses protobuf.
#include "loaders/common/proto_schema.h"
#include "loaders/common/text_proto.h"
#include "loaders/nnapi/codes.h"
#include "loaders/nnapi/loader.h"
#include "loaders/nnapi/seeded_bytes.h"
#include "qref/nnapi.pb.h"
#include "tensor/error.h"

namespace qref::nnapi {
namespace {

constexpr std::string_view kSchema =
#include "nnapi.descriptors.inc"
    ;

// Android counts a seeded operand's bytes in 16 bits.
constexpr Dim kSeededSizeLimit = 65536;

template <class T>
std::vector<T> to_vector(const google::protobuf::RepeatedField<T>& field) {
  return {field.begin(), field.end()};
}

// Any size from the limit up is given as the limit. It is 0 if the shape is not known.
Dim bounded_byte_size(const Operand& operand) {
  const TypeFacts& type = facts(operand.type);
  if (type.kind != TypeFacts::scalar && operand.dimensions.empty()) return 0;
  auto size = static_cast<Dim>(element_size(type.element));
  for (const Dim extent : operand.dimensions) size = std::min(size * extent, kSeededSizeLimit);
  return size;
}

class Reader {
 public:
  explicit Reader(const Limits& limits) : limits_(limits) {}

  Subgraph read(const proto::Subgraph& from, const TextPosition& position) {
    Subgraph subgraph{.input_indexes = to_vector(from.input_indexes().index()),
                      .output_indexes = to_vector(from.output_indexes().index())};
    const TextPosition operands = position.field("operands");
    for (int i = 0; i < from.operands().operand_size(); ++i) {
      const Place place = operands.field("operand", i).place();
      subgraph.operands.push_back(at_place(place, [&] { return read(from.operands().operand(i), place); }));
    }
    const TextPosition operations = position.field("operations");
    for (int i = 0; i < from.operations().operation_size(); ++i) {
      const proto::Operation& operation = from.operations().operation(i);
      subgraph.operations.push_back({.type = static_cast<OperationType>(operation.type()),
                                     .inputs = to_vector(operation.inputs().index()),
                                     .outputs = to_vector(operation.outputs().index()),
                                     .place = operations.field("operation", i).place()});
    }
    return subgraph;
  }

 private:
  Operand read(const proto::Operand& from, Place place) {
    Operand operand{.type = static_cast<OperandType>(from.type()),
                    .dimensions = to_vector(from.dimensions().dimension()),
                    .scale = from.scale(),
                    .zero_point = from.zero_point(),
                    .lifetime = static_cast<Lifetime>(from.lifetime()),
                    .channel_scales = to_vector(from.channel_quant().scales().scale()),
                    .channel_dim = from.channel_quant().channel_dim(),
                    .place = place};
    switch (operand.lifetime) {
      case Lifetime::CONSTANT_COPY:
      case Lifetime::CONSTANT_REFERENCE:
        require(!from.data().has_random_seed() || bounded_byte_size(operand) < kSeededSizeLimit,
                "a seeded constant must have fewer than {} bytes", kSeededSizeLimit);
        operand.data = expand(from.data(), bounded_byte_size(operand));
        if (from.data().has_random_seed()) operand.seed = from.data().random_seed();
        break;
      case Lifetime::SUBGRAPH_INPUT:  // A buffer that cannot fill the input leaves it without a default.
        if (const Dim size = bounded_byte_size(operand);
            from.data().has_scalar() ? size == 4 : size < kSeededSizeLimit) {
          operand.data = expand(from.data(), size);
        }
        break;
      case Lifetime::SUBGRAPH:
        require(from.data().has_scalar(), "a subgraph operand needs the subgraph's index as its `scalar`");
        operand.subgraph = from.data().scalar();
        break;
      case Lifetime::TEMPORARY_VARIABLE:
      case Lifetime::SUBGRAPH_OUTPUT:
      case Lifetime::NO_VALUE: break;
    }
    return operand;
  }

  std::vector<std::uint8_t> expand(const proto::Buffer& buffer, Dim size) {
    if (buffer.has_random_seed()) {
      seeded_total_ += size;
      if (seeded_total_ > limits_.memory_bytes) {
        past_limit(Limit::memory_bytes, "the seeded operands need more than the limit of {} bytes",
                   limits_.memory_bytes);
      }
      return seeded_bytes(buffer.random_seed(), size);
    }
    std::vector<std::uint8_t> bytes;
    if (buffer.has_scalar()) {
      for (int shift = 0; shift < 32; shift += 8) bytes.push_back(static_cast<std::uint8_t>(buffer.scalar() >> shift));
    }
    return bytes;
  }

  Limits limits_;
  Dim seeded_total_ = 0;
};

Model read_text(std::string_view source, const Limits& limits) {
  const ProtoSchema schema(kSchema);
  TextProto parsed(source, schema.message("Test"), limits);
  proto::Test test;
  parsed.move_to(test);
  const TextPosition position = parsed.position().field("model");
  Reader reader(limits);
  Model model{.main = reader.read(test.model().main(), position.field("main")),
              .is_relaxed = test.model().is_relaxed()};
  for (int i = 0; i < test.model().referenced().subgraph_size(); ++i) {
    model.referenced.push_back(
        reader.read(test.model().referenced().subgraph(i), position.field("referenced").field("subgraph", i)));
  }
  return model;
}

}  // namespace

LoadedModel load(const ModelFile& file, const LoadOptions& options) {
  return translate(read_text(file.bytes, options.limits), options);
}

}  // namespace qref::nnapi
