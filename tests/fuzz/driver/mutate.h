// Mutations that leave a text model well-formed, which changing bytes at random almost never does.
#pragma once

#include <random>
#include <string>
#include <string_view>

namespace qref::fuzz {

/// Changes a number or a word of `model`, or removes or repeats a field.
std::string mutated(std::string model, std::minstd_rand& random);

/// Puts a word or a field of `donor` in the place of a like one in `model`, or beside it.
std::string crossed(std::string model, std::string_view donor, std::minstd_rand& random);

}  // namespace qref::fuzz
