#include "report/site_folder.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <array>

#include "base/errors.hpp"
#include "base/hash.hpp"
#include "base/unique_fd.hpp"

namespace winnow::report {
namespace {

namespace fs = std::filesystem;

std::string label_start(const std::string& path) {
  return fmt::format("{} winnow report {} ", path.ends_with(".html") ? "<!--" : "/*", path);
}

}  // namespace

std::optional<std::string> SiteFolder::stamp_of(const std::string& path) const {
  const base::UniqueFd file(
      open((directory_ / path).c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
  std::array<char, 256> buffer;
  const ssize_t count = file ? read(file.get(), buffer.data(), buffer.size()) : -1;
  std::string_view head(buffer.data(), std::max<ssize_t>(count, 0));
  const std::string start = label_start(path);
  if (!head.starts_with(start)) return std::nullopt;
  head.remove_prefix(start.size());
  return std::string(head.substr(0, head.find(' ')));
}

void SiteFolder::check_writable(const std::string& path) const {
  const base::Path file = directory_ / path;
  std::error_code error;
  const fs::file_status status = fs::symlink_status(file, error);
  // A power cut can leave a page empty, and an empty file holds nothing to lose.
  if (!fs::exists(status) || stamp_of(path) || (fs::is_regular_file(status) && fs::is_empty(file, error)))
    return;
  throw base::UsageError("{} is in the way, and winnow did not write it: move it, or choose another --out",
                         file.string());
}

void SiteFolder::write(const std::string& path, const std::string& stamp, std::string_view content) {
  check_writable(path);
  const char* end = path.ends_with(".html") ? "-->" : "*/";
  base::write_file_atomically(directory_ / path,
                              fmt::format("{}{} {}\n{}", label_start(path), stamp, end, content));
  ++written_;
}

void SiteFolder::write_if_changed(const std::string& path, std::string_view content) {
  const std::string stamp = base::sha256_hex(content).substr(0, 16);
  if (stamp_of(path) != stamp) write(path, stamp, content);
}

std::size_t SiteFolder::keep_only(const std::set<std::string>& paths) const {
  std::size_t removed = 0;
  for (const std::string folder : {"assets", "models", "problems", "runs", "sweeps", "variants"}) {
    std::error_code error;
    for (fs::directory_iterator file(directory_ / folder, error), end; file != end; file.increment(error)) {
      const std::string path = folder + "/" + file->path().filename().string();
      if (!paths.contains(path) && stamp_of(path) && fs::remove(file->path(), error)) ++removed;
    }
  }
  return removed;
}

}  // namespace winnow::report
