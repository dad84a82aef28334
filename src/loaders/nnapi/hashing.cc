// LSH_PROJECTION, which NNAPI defines by FarmHash. A build without that library does not support it.
#include "loaders/nnapi/op.h"

#ifdef QREF_HAS_FARMHASH
#include <farmhash.h>

#include <bit>

#include "tensor/elements.h"
#endif

namespace qref::nnapi {
namespace {

#ifdef QREF_HAS_FARMHASH

// (seeds, x, weights?) -> int32 of the seeds' shape: 1 where the sum over i of weights[i] * hash(seed, x[i]) is
// positive. The hash is Fingerprint64, read as signed, of the float32 seed's bytes followed by those of x[i].
struct HashSigns {
  static constexpr ops::Traits kTraits{.name = "HashSigns", .may_fail = false};

  ops::Specs infer(ops::InputSpecs in) const { return {{ElementType::int32, in[0].shape}}; }

  // Each seed is hashed with all of x.
  double work(ops::InputSpecs in, ops::InputSpecs out) const {
    return ops::linear_work(in, out) + ops::counted_elements(in[0]) * ops::counted_elements(in[1]);
  }

  void run(ops::Inputs in, ops::Outputs out) const {
    const Dim rows = in[1].dim(0);
    const std::string bytes = pack(in[1]);
    const std::size_t row_size = element_count(in[1].shape(), 1, in[1].rank()) * element_size(in[1].type());
    const std::vector<double> weights = in[2] ? widen<double>(in[2]) : std::vector<double>(rows, 1);
    const std::string seeds = pack(in[0]);
    for (Dim s = 0; s < in[0].size(); ++s) {
      double score = 0;
      for (Dim i = 0; i < rows; ++i) {
        const std::string key = seeds.substr(s * sizeof(float), sizeof(float)) + bytes.substr(i * row_size, row_size);
        const auto hash =
            static_cast<std::int64_t>(NAMESPACE_FOR_HASH_FUNCTIONS::Fingerprint64(key.data(), key.size()));
        score += weights[i] * static_cast<double>(hash);
      }
      writable<std::int32_t>(out[0])[s] = score > 0 ? 1 : 0;
    }
  }
};

enum ProjectionType { sparse_without_offset = 1, dense = 2, sparse = 3 };

void lower_lsh_projection(Op& op) {
  const Value seeds = cast(op.input_of_rank("seeds", 2), ElementType::float32);
  const Value x = op.input("x");
  const Dim rows = x.dim(0);
  const Value weights = op.optional_input("weights") ? op.input_of_shape("weights", {rows}) : Value();
  const Dim type = op.integer_from("type", sparse_without_offset, sparse);
  const Dim functions = seeds.dim(0);
  const Dim width = seeds.dim(1);
  const Dim offset_bits =
      type == sparse ? static_cast<Dim>(std::bit_width(static_cast<std::uint64_t>(functions - 1))) : 0;
  if (seeds.size() == 0 || width + offset_bits > 32) {
    invalid("{} has shape {}, but a signature must have from 1 to 32 bits", op.describe("seeds"), seeds.shape());
  }
  const Value bits = emit(HashSigns{}, {seeds, x, weights});
  if (type == dense) return op.set_output("y", reshape(bits, {bits.size()}));

  // Each hash function's bits are packed with the first one highest, and the function's index goes above them.
  Dims place_values(width);
  for (Dim j = 0; j < width; ++j) place_values[j] = Dim{1} << (width - 1 - j);
  const auto vector = [&](const Dims& values) {
    return constant(x, tensor_of_integers(ElementType::int64, {std::ssize(values)}, values));
  };
  Value signatures =
      reshape(reduce(ops::Binary::add, cast(bits, ElementType::int64) * vector(place_values), {1}), {functions});
  if (type == sparse) signatures = signatures + vector(iota(functions)) * static_cast<double>(Dim{1} << width);
  op.set_output("y", cast(signatures, ElementType::int32, Overflow::wrap));
}

#else

constexpr void (*lower_lsh_projection)(Op&) = nullptr;

#endif

}  // namespace

Rows hashing_rows() {
  return {{OperationType::LSH_PROJECTION, kFloats,
           "seeds:T x:TENSOR_FLOAT32/TENSOR_FLOAT16/TENSOR_INT32/TENSOR_QUANT8_ASYMM weights?:T type -> y:TENSOR_INT32",
           lower_lsh_projection}};
}

}  // namespace qref::nnapi
