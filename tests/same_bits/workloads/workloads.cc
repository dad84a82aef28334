#include "workloads.h"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <fstream>
#include <random>
#include <stdexcept>

namespace qref::same_bits {
namespace {

using enum ElementType;

class Fnv {
 public:
  void add(std::string_view bytes) {
    for (const char byte : bytes) value_ = (value_ ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  }
  std::uint64_t value() const { return value_; }

 private:
  std::uint64_t value_ = 0xcbf29ce484222325;
};

template <class T>
T value_of(Result<T> result) {
  if (!result.ok()) throw std::logic_error(result.status().message());
  return *std::move(result);
}

TensorInfo declaration_of(std::string_view description) {
  TensorInfo info{.shape = Shape{}};
  const std::string_view name = description.substr(0, description.find('['));
  for (int code = 0; code <= static_cast<int>(float64); ++code) {
    if (name == to_string(static_cast<ElementType>(code))) info.type = static_cast<ElementType>(code);
  }
  const char* const end = description.data() + description.find(']');
  for (const char* at = description.data() + name.size() + 1; at < end; ++at) {
    at = std::from_chars(at, end, info.shape->emplace_back()).ptr;
  }
  return info;
}

std::uint64_t moderate(ElementType type, std::uint64_t bits, bool positive) {
  const int fraction_bits = type == float64    ? 52
                            : type == float32  ? 23
                            : type == float16  ? 10
                            : type == bfloat16 ? 7
                                               : 0;
  if (fraction_bits == 0) {
    const std::uint64_t seven_bits = bits % 127 + 1;
    return positive ? seven_bits : static_cast<std::uint64_t>(static_cast<std::int16_t>(bits));
  }
  const std::uint64_t sign = std::uint64_t{1} << (8 * element_size(type) - 1);
  const std::uint64_t bias = (sign >> (fraction_bits + 1)) - 1;
  const std::uint64_t exponent = bias - 6 + (bits >> 56) % 8;
  return (positive || bits >> 63 == 0 ? 0 : sign) | exponent << fraction_bits |
         bits % (std::uint64_t{1} << fraction_bits);
}

bool reads(std::string_view format) {
  return std::ranges::any_of(supported_operators(), [&](const FormatSupport& support) {
    return support.format == format && !support.operators.empty();
  });
}

}  // namespace

Tensor seeded(std::string_view description, std::size_t salt) {
  if (description.empty()) return {};
  Fnv seed;
  seed.add(description);
  std::mt19937_64 random(seed.value() + salt);
  const char kind = description[0];
  if (kind == '+' || kind == '!') description.remove_prefix(1);
  const TensorInfo info = declaration_of(description);
  if (const std::size_t equals = description.find('='); equals != std::string_view::npos) {
    return value_of(parse_tensor(description.substr(equals + 1), info));
  }
  const std::size_t size = element_size(info.type);
  std::string bytes(static_cast<std::size_t>(Tensor(info.type, *info.shape, nullptr).size()) * size, '\0');
  for (std::size_t at = 0; at < bytes.size(); at += size) {
    const std::uint64_t bits = kind == '!' ? random() : moderate(info.type, random(), kind == '+');
    std::memcpy(&bytes[at], &bits, size);
  }
  return value_of(Tensor::copy(info.type, *info.shape, bytes.data(), bytes.size()));
}

std::string joined(const Shape& shape) {
  std::string list;
  for (const std::int64_t extent : shape) list += (list.empty() ? "" : ",") + std::to_string(extent);
  return "[" + list + "]";
}

Outputs run(const Result<Model>& model, const std::vector<NamedTensor>& operands, const RunOptions& options) {
  if (!model.ok()) return model.status();
  Result<Interpreter> interpreter = Interpreter::create(*model, options);
  if (!interpreter.ok()) return interpreter.status();
  for (const auto& [name, value] : operands) {
    const bool is_first = name == operands[0].name;
    const Status bound = is_first ? interpreter->set_input(name, value) : interpreter->set_constant(name, value);
    if (!bound.ok()) return bound;
  }
  if (Status bound = interpreter->set_random_inputs(1); !bound.ok()) return bound;
  if (Status ran = interpreter->run(); !ran.ok()) return ran;
  return interpreter->outputs();
}

Workload model_file(const std::string& name, const std::string& path) {
  return {name, [path](const RunOptions& options) { return run(Model::load(path), {}, options); }};
}

Workloads all_workloads() {
  Workloads all = direct_calls();
  const auto add = [&](const Workloads& more) { all.insert(all.end(), more.begin(), more.end()); };
  add(nnapi_models());
  if (reads("TOSA")) add(tosa_models());
  if (reads("TFLite")) add(tflite_models(QREF_SOURCE_DIR "/testdata/wake_word.tflite"));
  if (reads("ONNX")) {
    add(onnx_models());
    for (const std::string name : {"gelu.webnn", "quantized_lstm.nnapi", "rnn.onnx"}) {
      add({model_file("file/" + name, QREF_SOURCE_DIR "/testdata/" + name + ".textproto")});
    }
  }
  return all;
}

std::string hash_of(const Outputs& outputs) {
  if (!outputs.ok()) return std::string(to_string(outputs.status().verdict)) + ": " + outputs.status().message();
  Fnv hash;
  for (const Tensor& tensor : *outputs) {
    hash.add(to_string(tensor.type()) + joined(tensor.shape()));
    hash.add({tensor.data<char>(), tensor.byte_size()});
  }
  std::string digits;
  for (int shift = 60; shift >= 0; shift -= 4) digits += "0123456789abcdef"[hash.value() >> shift & 15];
  return digits;
}

std::map<std::string, std::string> pinned_hashes() {
  std::map<std::string, std::string> hashes;
  std::ifstream file(QREF_SOURCE_DIR "/tests/same_bits/hashes.txt");
  for (std::string name, hash; file >> name >> hash;) hashes[name] = hash;
  return hashes;
}

}  // namespace qref::same_bits
