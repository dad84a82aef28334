// The bytes that Chromium's harness fills tensors with: one xorshift128+ generator for a whole file.
#pragma once

#include <cstdint>
#include <string>

#include "tensor/shape.h"

namespace qref::webnn {

class DataStream {
 public:
  explicit DataStream(std::uint64_t seed) : state_{seed, seed} {}

  /// One draw for each eight bytes, little-endian, and then bits 32 to 39 of one draw for each byte that is left.
  std::string fill(Dim byte_count);

  /// How many draws fill() takes.
  static Dim draws_for(Dim byte_count) { return byte_count / 8 + byte_count % 8; }

  /// Passes over this many draws, in logarithmic time.
  void skip(Dim draws);

  struct State {
    std::uint64_t a = 0;
    std::uint64_t b = 0;
  };

 private:
  std::uint64_t draw();

  State state_;
};

}  // namespace qref::webnn
