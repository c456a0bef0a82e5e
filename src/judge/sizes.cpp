#include "judge/sizes.hpp"

#include "base/errors.hpp"

namespace winnow::judge {

struct Sizer::State {
  Workshop& workshop;
};

Sizer::Sizer(Workshop& workshop) : state_(new State{workshop}) {}
Sizer::~Sizer() = default;

SizedProblem Sizer::apply(const base::Source& problem, const Options& options) {
  if (options.fit || options.fit_mb || !options.set.empty())
    throw base::UsageError("sizes cannot be changed yet");
  return {problem, {}};
}

}  // namespace winnow::judge
