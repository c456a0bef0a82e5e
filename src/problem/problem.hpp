// A problem as data. Nothing above this folder knows in which format it was written.
#pragma once

#include "base/fields.hpp"
#include "base/installation.hpp"
#include "base/source_text.hpp"

namespace winnow::problem {

// What the problem's Python text defines, and what a candidate's has to. The defaults are KernelBench's.
struct EntryPoints {
  std::string reference = "Model";              // Makes a torch.nn.Module.
  std::string init_inputs = "get_init_inputs";  // Gives its arguments. It may be missing.
  std::string inputs = "get_inputs";            // Gives those of forward.
  std::string candidate = "ModelNew";
  WINNOW_FIELDS(reference, init_inputs, inputs, candidate)
};

struct Problem {
  base::Source source;
  EntryPoints entry = {};
  WINNOW_FIELDS(source, entry)
};

// These take any of the formats in formats/, and throw UsageError.
Problem make_problem(const std::string& name, std::string_view bytes);
Problem read_problem(const base::Path& path);
// By a path, or by the name of a problem that winnow ships.
Problem load_problem(const base::Installation& installation, std::string_view path_or_name);

}  // namespace winnow::problem
