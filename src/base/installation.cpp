#include "base/installation.hpp"

#include <fmt/core.h>
#include <unistd.h>

namespace winnow::base {

std::string_view version() { return WINNOW_VERSION; }

Path cache_directory() {
  if (const auto chosen = environment_variable("WINNOW_CACHE_DIR")) return std::filesystem::absolute(*chosen);
  if (const auto caches = environment_variable("XDG_CACHE_HOME")) return Path(*caches) / "winnow";
  if (const auto home = environment_variable("HOME")) return Path(*home) / ".cache" / "winnow";
  return std::filesystem::temp_directory_path() / fmt::format("winnow-cache-{}", getuid());
}

}  // namespace winnow::base
