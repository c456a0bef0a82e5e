// The folder that a site is written to, which may hold other files too.
//
// Each file of the site starts with a comment that gives its own path and a stamp of its content. So the
// files themselves say which are winnow's and which are current: there is no list that a killed process could
// leave out of step, and a page that the user copied to another name is no longer winnow's.
#pragma once

#include <atomic>
#include <optional>
#include <set>
#include <string>

#include "base/files.hpp"

namespace winnow::report {

// Paths are relative to the folder, with "/". Safe from many threads.
class SiteFolder {
 public:
  explicit SiteFolder(base::Path directory) : directory_(std::move(directory)) {}

  // Nothing if the file is missing or not winnow's.
  std::optional<std::string> stamp_of(const std::string& path) const;
  // Throws UsageError rather than replace a file that is not winnow's.
  void check_writable(const std::string& path) const;
  void write(const std::string& path, const std::string& stamp, std::string_view content);
  void write_if_changed(const std::string& path, std::string_view content);
  // Removes winnow's other files, and returns their number.
  std::size_t keep_only(const std::set<std::string>& paths) const;

  std::size_t written() const { return written_; }

 private:
  base::Path directory_;
  std::atomic<std::size_t> written_ = 0;
};

}  // namespace winnow::report
