#include "judge/generality.hpp"

#include "base/errors.hpp"

namespace winnow::judge {

void try_other_shapes(Sizer&, const base::Source&, const Options&, const CheckUnder&, Evaluation&) {
  throw base::UsageError("shapes cannot be varied yet");
}

}  // namespace winnow::judge
