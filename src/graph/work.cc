#include "graph/work.h"

#include <limits>

#include "tensor/error.h"

namespace qref {

Dim work_of(const ops::Operator& op, ops::InputSpecs in, ops::InputSpecs out) {
  constexpr double kWorkToStart = 256;  // So that the limit also bounds a loop over very many small nodes.
  const double work = kWorkToStart + op.work(in, out);
  return work < 0x1p63 ? static_cast<Dim>(work) : std::numeric_limits<Dim>::max();
}

void WorkBudget::spend(Dim work) {
  if (work > limit_ - spent_) {
    past_limit(Limit::work, "{} more elements and terms, after {}, are past the work limit of {}", work, spent_,
               limit_);
  }
  spent_ += work;
}

}  // namespace qref
