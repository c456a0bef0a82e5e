// The folder of --out. A manifest in it lists what export wrote, and nothing else there is ever touched.
#pragma once

#include <map>
#include <string>

#include "base/files.hpp"

namespace winnow::exporting {

// The contents of each file, by its relative path.
using Files = std::map<std::string, std::string>;

// Whether it is relative, and has no "..".
bool stays_inside(const base::Path& name);
// Throws MachineError.
void write_files(const base::Path& folder, const Files& files);

class Destination {
 public:
  // Throws UsageError now, before any work is spent, unless the folder is missing, empty or an earlier
  // export.
  explicit Destination(const base::Path& folder);

  // Replaces the earlier export. All files are written aside first, and then renamed into place. Throws
  // UsageError, having changed nothing, if a file of the user's is in the way.
  void commit(const Files& files) const;

 private:
  // The SHA-256 of each file that is still as an earlier export wrote it.
  std::multimap<std::string, std::string> own_files() const;
  void require_room_for(const std::string& name, const std::multimap<std::string, std::string>& own) const;

  base::Path folder_;
};

}  // namespace winnow::exporting
