// The real tools, confined.
#include "support.hpp"

namespace winnow::sandbox {
namespace {

class Toolchain : public testing::Test {
 protected:
  Policy policy() const { return {.readable = python_folders(), .scratch = scratch_.path()}; }

  void expect_output(Command command, const char* expected) const {
    command.policy = policy();
    const Completion done = run(kInstallation, command);
    EXPECT_TRUE(done.succeeded()) << done.output;
    EXPECT_THAT(done.output, testing::EndsWith(expected));
  }

  base::TempDir scratch_{"toolchain"};
};

TEST_F(Toolchain, BuildsAndRunsOpenMpCodeThroughNinja) {
  if (!base::find_program("ninja") || !has_namespaces()) GTEST_SKIP() << "needs ninja, and chmod to work";
  base::write_file_atomically(scratch_.path() / "build.ninja",
                              "rule cc\n  command = g++ -fopenmp $in -o $out\nbuild count: cc count.cpp\n");
  base::write_file_atomically(scratch_.path() / "count.cpp", R"(#include <cstdio>
    int main() {
      int threads = 0;
      #pragma omp parallel num_threads(3) reduction(+ : threads)
      ++threads;
      std::printf("%d threads", threads);
    })");
  expect_output(shell("ninja && OMP_PROC_BIND=true ./count"), "3 threads");
}

TEST_F(Toolchain, RunsAPoolOfProcesses) {
  if (!has_namespaces()) GTEST_SKIP() << "the pool's locks need /dev/shm";
  expect_output(python("import multiprocessing as m\nwith m.get_context('spawn').Pool(2) as p: "
                       "print(p.map(abs, [-1, -2]))"),
                "[1, 2]\n");
}

TEST_F(Toolchain, CompilesCuda) {
  if (!base::find_program("nvcc")) GTEST_SKIP() << "needs nvcc";
  base::write_file_atomically(scratch_.path() / "fill.cu", "__global__ void fill(int* out) { *out = 1; }");
  expect_output(shell("nvcc -cubin fill.cu && ls fill.cubin"), "fill.cubin\n");
}

TEST_F(Toolchain, RunsPyTorchWithThreadsAndHelpers) {
  expect_output(python(R"(
import concurrent.futures, subprocess, torch
subprocess.run(["true"], check=True, start_new_session=True)
torch.set_num_threads(2)
with concurrent.futures.ThreadPoolExecutor(2) as threads:
    print(*threads.map(lambda n: int((torch.ones(n, n) @ torch.ones(n, n)).sum()), [100, 200]))
)"),
                "1000000 8000000\n");
}

}  // namespace
}  // namespace winnow::sandbox
