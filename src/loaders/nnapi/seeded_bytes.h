// What `random_seed` stands for in a text model.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace qref::nnapi {

/// The little-endian words that libc++'s uniform_int_distribution<uint32_t> draws from its default_random_engine,
/// cut off at `size` bytes. Other C++ libraries draw other words; Android's is libc++.
std::vector<std::uint8_t> seeded_bytes(std::uint32_t seed, std::size_t size);

}  // namespace qref::nnapi
