#include "sandbox/landlock.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/unique_fd.hpp"

namespace winnow::sandbox {
namespace {

// The kernel's interface is spelled out, since the headers of the machine that builds a wheel are older than
// the kernels that run it.
constexpr long kCreateRuleset = 444, kAddRule = 445, kRestrictSelf = 446;
constexpr unsigned kAskVersion = 1, kRulePathBeneath = 1;

struct RulesetAttributes {
  std::uint64_t files, network, scopes;
};

struct [[gnu::packed]] PathBeneath {
  std::uint64_t rights;
  std::int32_t fd;
};

constexpr std::uint64_t kExecute = 1 << 0, kWriteFile = 1 << 1, kReadFile = 1 << 2, kReadDir = 1 << 3,
                        kMakeChar = 1 << 6, kMakeBlock = 1 << 11, kRefer = 1 << 13, kTruncate = 1 << 14,
                        kIoctlDevice = 1 << 15, kResolveUnix = 1 << 16;
constexpr std::uint64_t kRightsOfVersion1 = kRefer - 1;
constexpr std::uint64_t kRightsOfPlainFiles = kExecute | kWriteFile | kReadFile | kTruncate | kIoctlDevice;
constexpr std::uint64_t kTcpBindAndConnect = 0b11, kAbstractSockets = 0b01, kSignals = 0b10;

RulesetAttributes handled_by(LandlockAbi abi, bool leave_sockets) {
  RulesetAttributes handled{kRightsOfVersion1, 0, 0};
  if (abi.version >= 2) handled.files |= kRefer;
  if (abi.covers_truncation()) handled.files |= kTruncate;
  if (abi.version >= 4 && !leave_sockets) handled.network = kTcpBindAndConnect;
  if (abi.version >= 5) handled.files |= kIoctlDevice;
  if (abi.covers_signals()) handled.scopes = kSignals | (leave_sockets ? 0 : kAbstractSockets);
  if (abi.covers_unix_sockets()) handled.files |= kResolveUnix;
  return handled;
}

std::uint64_t rights_of(Access access) {
  constexpr std::uint64_t kOverwrite = kReadFile | kReadDir | kWriteFile | kTruncate;
  switch (access) {
    case Access::List:
      return kReadDir;
    case Access::Read:
      return kReadFile | kReadDir | kExecute;
    case Access::Overwrite:
      return kOverwrite;
    case Access::Device:
      return kOverwrite | kIoctlDevice;
    case Access::Own:
      return ~(kMakeChar | kMakeBlock | kIoctlDevice);
  }
  return 0;
}

// A rule names an inode, and procfs makes a new inode for a path once the kernel has dropped it from its
// cache. A descriptor that stays open, also across exec, keeps it there.
void pin_if_in_procfs(int fd) {
  constexpr int kAboveCommonDescriptors = 100;
  struct statfs filesystem {};
  if (fstatfs(fd, &filesystem) == 0 && filesystem.f_type == PROC_SUPER_MAGIC) {
    fcntl(fd, F_DUPFD, kAboveCommonDescriptors);
  }
}

// A path that cannot be granted stays closed.
void add_path_rule(int ruleset, const Grant& grant, std::uint64_t handled) {
  const base::UniqueFd target(open(grant.path.c_str(), O_PATH | O_CLOEXEC));
  struct stat status {};
  if (!target || fstat(target.get(), &status) != 0) return;
  PathBeneath rule{rights_of(grant.access) & handled, target.get()};
  if (!S_ISDIR(status.st_mode)) rule.rights &= kRightsOfPlainFiles;
  syscall(kAddRule, ruleset, kRulePathBeneath, &rule, 0);
  pin_if_in_procfs(target.get());
}

}  // namespace

LandlockAbi LandlockAbi::of_this_kernel() {
  const long version = syscall(kCreateRuleset, nullptr, 0, kAskVersion);
  return {version < 0 ? 0 : static_cast<int>(version)};
}

bool apply_landlock(LandlockAbi abi, const std::vector<Grant>& grants, bool leave_sockets) {
  if (!abi.covers_files()) return false;
  const RulesetAttributes handled = handled_by(abi, leave_sockets);
  const base::UniqueFd ruleset(static_cast<int>(syscall(kCreateRuleset, &handled, sizeof handled, 0)));
  if (!ruleset) return false;
  for (const Grant& grant : grants) add_path_rule(ruleset.get(), grant, handled.files);
  return syscall(kRestrictSelf, ruleset.get(), 0) == 0;
}

}  // namespace winnow::sandbox
