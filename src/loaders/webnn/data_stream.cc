#include "loaders/webnn/data_stream.h"

#include <array>
#include <bit>

namespace qref::webnn {
namespace {

using State = DataStream::State;

State step(State state) {
  std::uint64_t t = state.a;
  t ^= t << 23;
  t ^= t >> 17;
  t ^= state.b ^ (state.b >> 26);
  return {state.b, t};
}

// A step only shifts and xors, so any number of steps is a linear map over GF(2): the image of each state bit.
using LinearMap = std::array<State, 128>;

// It visits only the set bits: GCC 12 miscompiles a loop over all 128 at -O3 with AVX2.
State image_of(State state, const LinearMap& map) {
  State sum;
  const auto add_images = [&](std::uint64_t bits, int first) {
    for (; bits != 0; bits &= bits - 1) {
      sum.a ^= map[first + std::countr_zero(bits)].a;
      sum.b ^= map[first + std::countr_zero(bits)].b;
    }
  };
  add_images(state.a, 0);
  add_images(state.b, 64);
  return sum;
}

}  // namespace

std::uint64_t DataStream::draw() {
  state_ = step(state_);
  return state_.a + state_.b;
}

std::string DataStream::fill(Dim byte_count) {
  std::string bytes(byte_count, '\0');
  Dim at = 0;
  while (byte_count - at >= 8) {
    const std::uint64_t word = draw();
    for (int shift = 0; shift < 64; shift += 8) bytes[at++] = static_cast<char>(word >> shift);
  }
  while (at < byte_count) bytes[at++] = static_cast<char>(draw() >> 32);
  return bytes;
}

void DataStream::skip(Dim draws) {
  LinearMap steps;  // The maps of 1, 2, 4, ... steps.
  for (int bit = 0; bit < 64; ++bit) {
    steps[bit] = step({std::uint64_t{1} << bit, 0});
    steps[64 + bit] = step({0, std::uint64_t{1} << bit});
  }
  for (; draws > 0; draws /= 2) {
    if (draws % 2 != 0) state_ = image_of(state_, steps);
    const LinearMap half = steps;
    for (State& image : steps) image = image_of(image, half);
  }
}

}  // namespace qref::webnn
