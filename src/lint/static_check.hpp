#pragma once

#include "base/installation.hpp"
#include "base/source_text.hpp"
#include "lint/finding.hpp"
#include "problem/problem.hpp"

namespace winnow::lint {

// Reads a candidate and runs none of it. Every finding has a line and a remedy. Heuristics warn; only a
// certain fault is an error. `problem` may be null; with it, rules that depend on the reference are sharper.
// Safe from many threads. Throws MachineError if the parsers cannot be had.
Findings static_check(const base::Installation& installation, const base::Source& candidate,
                      const base::Source* problem, const problem::EntryPoints& entry = {});

// Throws a UsageError that names the file and the line, if it has a syntax error.
void require_valid_python(const base::Installation& installation, const base::Source& source);

}  // namespace winnow::lint
