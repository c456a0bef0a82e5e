#pragma once

#include "lint/python_module.hpp"
#include "problem/problem.hpp"

namespace winnow::lint {

using problem::EntryPoints;

// What a problem's source shows without being run.
struct ProblemFacts {
  // Whether the reference has an operator that picks among values and passes NaN on, such as `relu` or
  // `amax`.
  bool keeps_nan = false;
  // The most elements that an input can have, among those whose sizes follow from the file's constants; 0 if
  // there are none.
  double largest_input = 0;
};

ProblemFacts read_problem_facts(const PythonModule& problem, const EntryPoints& entry);

}  // namespace winnow::lint
