#include "ops/tuned/twin.h"

namespace qref::tuned {

std::vector<std::string> target_names() { return {}; }

const Target* find_target(std::string_view /*name*/) { return nullptr; }

}  // namespace qref::tuned
