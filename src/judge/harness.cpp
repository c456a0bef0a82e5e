#include "judge/harness.hpp"

#include "base/errors.hpp"

namespace winnow::judge {

void judge_as_kernelbench(Workshop&, Session&, const base::Source&, const Options&, const Progress&,
                          Evaluation&) {
  throw base::UsageError("there is no other protocol yet");
}

}  // namespace winnow::judge
