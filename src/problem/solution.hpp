// A solution of SOL-ExecBench or FlashInfer Trace as one Python text, which can be stored, edited and tuned
// as any kernel can. A Python entry file comes first, on its own lines. Then WINNOW_FILES has the other
// files, and the last line says how they are built and called. python/winnow/worker/sandboxed/solutions.py
// loads it.
#pragma once

#include <optional>
#include <vector>

#include "problem/problem.hpp"

namespace winnow::problem {

enum class Binding { Python, Torch, TvmFfi };
constexpr auto names(Binding) { return std::array{"python", "torch", "tvm-ffi"}; }

struct Solution {
  std::string name;
  std::string entry_file;
  std::string function;
  Binding binding = Binding::Python;
  std::optional<bool> takes_outputs;  // If it is not stated, the function's parameters tell.
  bool is_package = false;            // FlashInfer's files import each other as one.
  bool is_loose = false;              // Nothing but the sources was given.
  std::vector<std::string> compiled;  // The files that are.
  std::vector<std::string> cflags;
  std::vector<std::string> cuda_cflags;
  std::vector<std::string> ld_flags;
  std::vector<std::string> hardware;
  bool needs_gpu = false;  // Whatever `hardware` says, which is often just LOCAL.
  WINNOW_FIELDS(name, entry_file, function, binding, takes_outputs, is_package, is_loose, compiled, cflags,
                cuda_cflags, ld_flags, hardware, needs_gpu)
};

// These two throw a UsageError that names the file. `folder` is where the JSON lies, if it is a user's file.
base::Source read_solution(const std::string& name, std::string_view json, const EntryPoints& entry,
                           const std::optional<base::Path>& folder = {});
// It holds a solution.json, the contest kit's config.toml, or just the sources.
base::Source read_solution_folder(const base::Path& folder, const EntryPoints& entry);

// Nothing for a plain Python file.
std::optional<Solution> solution_of(std::string_view text);

}  // namespace winnow::problem
