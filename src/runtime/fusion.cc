#include "runtime/fusion.h"

namespace qref {

std::vector<Step> choose_twins(Graph& graph, const tuned::Target& /*target*/) {
  std::vector<Step> steps;
  for (Node& node : graph.nodes) steps.push_back(plain_step(std::move(node)));
  return steps;
}

}  // namespace qref
