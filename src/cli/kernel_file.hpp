#pragma once

#include <filesystem>
#include <string>

#include "base/errors.hpp"
#include "base/files.hpp"
#include "problem/problem.hpp"

namespace winnow::cli {

// The file of --out. An empty path stands for none.
class KernelFile {
 public:
  // Throws UsageError now, before any work is spent, for a path that cannot serve.
  KernelFile(base::Path path, const base::Path& problem, const problem::EntryPoints& entry)
      : path_(std::move(path)) {
    std::error_code missing;
    if (std::filesystem::is_directory(path_, missing) || path_.string().ends_with('/')) {
      throw base::UsageError("--out must name a file, but " + path_.string() + " is a folder");
    }
    if (std::filesystem::equivalent(path_, problem, missing)) {
      throw base::UsageError("--out would overwrite the problem, " + problem.string());
    }
    if (entry.are_functions() && path_.extension() == ".json")
      throw base::UsageError(
          "--out gets a Python file. Name it .py; `winnow export` makes a solution's JSON of that");
  }

  // With no code, it takes back what it had written: that kernel has proved wrong since.
  void update(const std::string& code) {
    if (path_.empty() || code == written_) return;
    if (code.empty()) {
      std::filesystem::remove(path_);
    } else {
      base::write_file_atomically(path_, code);
    }
    written_ = code;
  }

  // A line for the command's result, if there is a file.
  std::string mention(const std::string& name = "The kernel") const {
    return written_.empty() ? "" : name + " is in " + path_.string() + "\n";
  }

 private:
  base::Path path_;
  std::string written_;
};

}  // namespace winnow::cli
