#include "loaders/tosa/level.h"

#include "loaders/tosa/signature.h"
#include "tensor/elements.h"
#include "tensor/error.h"
#include "tensor/words.h"

namespace qref::tosa {
namespace {

constexpr Dim kNone = kAnyRank;
constexpr Dim kBytes = (Dim{1} << 31) - 1;

struct Maximum {
  const char* name;
  Dim by_version[4];
};

// In the order of Level::Limit.
constexpr Maximum kMaxima[] = {
    {"MAX_RANK", {6, 6, 6, 6}},
    {"MAX_KERNEL", {8192, 8192, 8192, 8192}},
    {"MAX_STRIDE", {8192, 8192, 8192, 8192}},
    {"MAX_SCALE", {64, 256, 256, 256}},
    {"MAX_LOG2_SIZE", {kBytes, kBytes, kBytes, kBytes}},
    {"MAX_NESTING", {kNone, 6, 6, 6}},
    {"MAX_TENSOR_LIST_SIZE", {kNone, kNone, 64, 64}},
    {"MAX_SHAPE_LEN", {kNone, kNone, kNone, 16}},
};

}  // namespace

Level::Level(std::string_view name, Version version) : is_8k_(lower_case(name) == "8k"), version_(version) {
  if (!is_8k_ && !name.empty() && lower_case(name) != "none") {
    usage_error("there is no TOSA level \"{}\"; the levels are 8k and none", name);
  }
}

void Level::check(Limit limit, std::string_view what, Dim value) const {
  const Dim maximum = kMaxima[limit].by_version[static_cast<int>(version_)];
  if (is_8k_ && value > maximum) {
    unpredictable("{} is {}, but level 8K allows {} ({})", what, value, maximum, kMaxima[limit].name);
  }
}

void Level::check_tensor(const Spec& spec) const {
  if (!is_8k_) return;
  check(rank, text("the rank of {}", spec), spec.rank());
  const Dim element_bytes = (bit_width(spec.type) + 7) / 8;
  check(tensor_bytes, text("the size in bytes of {}", spec),
        checked_multiply(element_count(spec.shape), element_bytes));
}

}  // namespace qref::tosa
