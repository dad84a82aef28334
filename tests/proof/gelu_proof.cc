// Proves that the plain GELU and every tuned one are correctly rounded, by trying each input.
//
//   gelu_proof                      every float16, bfloat16 and float32 input
//   gelu_proof --share N --seed S   of the float32 inputs, only the hardest and a seeded one in N
#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <numeric>
#include <random>
#include <stdexcept>

#include "gelu_oracle.h"
#include "ops/gelu.h"
#include "runtime/machine.h"
#include "tensor/elements.h"
#include "tensor/error.h"

namespace qref::proof {
namespace {

using enum ElementType;

/// Inputs whose results lie nearest to a midpoint, and inputs at which some method changes.
constexpr std::uint32_t kHardInputs[] = {
    0x37b0a46f, 0xc13ced3a, 0x3e3b1d21, 0x3e493cc6, 0x3e60b687, 0x3eada244, 0x407a7cf4,
    0xbe3b1d21, 0xbe493cc6, 0xbe8e7062, 0xbe9f431c, 0xbf84ad16, 0xbfa76c4c, 0xbfeff58d,
    0xc02fe332, 0xc0925885, 0xc09f7c81, 0xc1092947, 0x00000000, 0x80000000, 0x00800000,
    0x80800000, 0x7f800000, 0xff800000, 0x30800000, 0xb0800000, 0x41000000, 0xc1700000,
};

/// Gelu on a tensor like x, planned for the plain kernels and for each target.
class Kernels {
 public:
  explicit Kernels(const Tensor& x) : machine_({}, {}) {
    const Graph graph{{{spec_of(x)}, {spec_of(x)}}, {{ops::Operator(ops::Gelu{}), {0}, {1}}}, {0}, {1}};
    plans_.emplace_back("plain", make_plan(graph, nullptr, {}));
    for (const std::string& name : tuned::target_names()) {
      plans_.emplace_back(name, make_plan(graph, tuned::find_target(name), {}));
      if (!plans_.back().second.steps.at(0).twin.run) throw std::runtime_error(name + " has no twin of Gelu");
    }
  }

  /// Throws unless each gives the bits of `expected`.
  void check(const Tensor& x, const Tensor& expected) {
    for (const auto& [name, plan] : plans_) {
      const Tensor y = machine_.run(plan, {x}, {})[0];
      if (identical(y, expected)) continue;
      const auto* const bytes = y.data<std::byte>();
      const std::size_t i = (std::mismatch(bytes, bytes + y.byte_size(), expected.data<std::byte>()).first - bytes) /
                            element_size(y.type());
      throw std::runtime_error(text("{}: gelu of the {} {:a} is {:a}, expected {:a}", name, x.type(),
                                    widen<double>(x)[i], widen<double>(y)[i], widen<double>(expected)[i]));
    }
  }

 private:
  Machine machine_;
  std::vector<std::pair<std::string, Plan>> plans_;
};

void prove_16_bits(ElementType type, Format format) {
  const Tensor x = allocate(type, {1 << 16});
  std::iota(writable<std::uint16_t>(x), writable<std::uint16_t>(x) + x.size(), 0);
  std::vector<double> expected = widen<double>(x);
  for (double& value : expected) value = rounded_gelu(value, format);
  Kernels(x).check(x, tensor_of_floats(type, x.shape(), expected));
  fmt::print("{}: {} inputs are correctly rounded\n", to_string(type), x.size());
}

void prove_float32(std::uint64_t share, std::uint64_t seed) {
  const Tensor x = allocate(float32, {kBlockSize});
  const Tensor expected = allocate(float32, {kBlockSize});
  Kernels kernels(x);
  std::mt19937_64 random(seed);
  std::uint64_t inputs = 0;
  std::uint64_t undecided = 0;
  for (std::uint32_t block = 0; block <= UINT32_MAX / kBlockSize; ++block) {
    const auto is_in_block = [&](std::uint32_t bits) { return bits / kBlockSize == block; };
    if (random() % share != 0 && std::ranges::none_of(kHardInputs, is_in_block)) continue;
    for (std::uint32_t i = 0; i < kBlockSize; ++i) writable<float>(x)[i] = std::bit_cast<float>(block * kBlockSize + i);
    undecided += rounded_gelu_of_block(std::span<const float, kBlockSize>(x.data<float>(), kBlockSize),
                                       std::span<float, kBlockSize>(writable<float>(expected), kBlockSize));
    kernels.check(x, expected);
    inputs += kBlockSize;
  }
  fmt::print("float32: {} inputs are correctly rounded; MPFR decided {} that no error bound could\n", inputs,
             undecided);
}

int run(std::span<char*> arguments) {
  std::uint64_t share = 1;
  std::uint64_t seed = 0;
  for (std::size_t k = 1; k < arguments.size(); k += 2) {
    const std::string_view option = arguments[k];
    const std::string_view number = k + 1 < arguments.size() ? arguments[k + 1] : "";
    const auto parsed =
        std::from_chars(number.data(), number.data() + number.size(), option == "--share" ? share : seed);
    if ((option != "--share" && option != "--seed") || parsed.ec != std::errc() || share == 0) {
      fmt::print(stderr, "usage: gelu_proof [--share N] [--seed S]\n");
      return 2;
    }
  }
  fmt::print("{}\n", text("kernels: plain, {}", tuned::target_names()));
  prove_16_bits(float16, kFloat16);
  prove_16_bits(bfloat16, kBfloat16);
  prove_float32(share, seed);
  return 0;
}

}  // namespace
}  // namespace qref::proof

int main(int count, char** arguments) {
  try {
    return qref::proof::run({arguments, static_cast<std::size_t>(count)});
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}
