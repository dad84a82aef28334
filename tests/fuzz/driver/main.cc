// libFuzzer's entry points: fuzzer --target=NAME [libFuzzer's options] FOLDER...
#include <algorithm>
#include <cstdint>
#include <span>

#include "fuzz/driver/mutate.h"
#include "fuzz/targets.h"

namespace {

qref::fuzz::Target chosen = qref::fuzz::model;

std::string_view view(const std::uint8_t* data, std::size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

std::size_t hand_over(const std::string& bytes, std::uint8_t* out, std::size_t room) {
  const std::size_t size = std::min(bytes.size(), room);
  std::copy_n(bytes.begin(), size, out);
  return size;
}

bool is_text(std::string_view bytes) {
  return chosen != qref::fuzz::graph && bytes.find('\0') == std::string_view::npos;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-non-const-parameter): libFuzzer chose these.
extern "C" {

std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t room);

int LLVMFuzzerInitialize(int* argc, char*** argv) {
  constexpr std::string_view kOption = "--target=";
  for (const std::string_view word : std::span(*argv, *argc)) {
    if (word.starts_with(kOption)) chosen = qref::fuzz::target_named(word.substr(kOption.size()));
  }
  return 0;
}

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  chosen(view(data, size));
  return 0;
}

std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t room, unsigned seed) {
  std::minstd_rand random(seed);
  if (!is_text(view(data, size)) || random() % (chosen == qref::fuzz::tensors ? 2 : 12) == 0)
    return LLVMFuzzerMutate(data, size, room);
  return hand_over(qref::fuzz::mutated(std::string(view(data, size)), random), data, room);
}

std::size_t LLVMFuzzerCustomCrossOver(const std::uint8_t* first, std::size_t first_size, const std::uint8_t* second,
                                      std::size_t second_size, std::uint8_t* out, std::size_t room, unsigned seed) {
  std::minstd_rand random(seed);
  const std::string a(view(first, first_size));
  const std::string_view b = view(second, second_size);
  if (is_text(a)) return hand_over(qref::fuzz::crossed(a, b, random), out, room);
  return hand_over(a.substr(0, random() % (a.size() + 1)).append(b.substr(random() % (b.size() + 1))), out, room);
}
}
// NOLINTEND(readability-identifier-naming, readability-non-const-parameter)
