#include "judge/loaded_candidate.hpp"
#include "support.hpp"

namespace winnow::profile {
namespace {

// Like ncu, it leaves its program a descriptor and a folder, and writes its last words after the program's
// end.
constexpr const char* kFakeTool = R"(#!/bin/sh
exec 9>"$2"
shift 2
"$@"
cat "$TMPDIR/from-worker" >&9
)";

TEST(ToolHost, AConfinedWorkerReachesItsToolAndTheLogIsWhole) {
  const base::TempDir folder("tool-test");
  const base::Path program = folder.path() / "tool";
  base::write_file_atomically(program, kFakeTool);
  std::filesystem::permissions(program, std::filesystem::perms::owner_all);
  const base::Installation installation{WINNOW_PYTHON, WINNOW_PACKAGE_DIR};
  judge::ToolHost host(installation, {program});
  judge::WorkerPool workers(installation, judge::preloaded_workers(installation));
  const device::Specs& cpu = workers.specs("cpu");
  const sandbox::Policy policy = host.admit(workers.policy(cpu));
  const std::string problem =
      "import os\nos.write(9, b'first ')\nopen('" + policy.tool_folder.string() +
      "/from-worker', 'w').write('last')\nModel = get_inputs = get_init_inputs = list\n";
  judge::SandboxedWorker(workers, host.source(), cpu, policy, false)
      .load_problem({{{"problem.py", problem}}});
  EXPECT_EQ(host.finish(), "first last");
}

}  // namespace
}  // namespace winnow::profile
