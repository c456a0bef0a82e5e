#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <csignal>
#include <future>

#include "base/errors.hpp"
#include "base/files.hpp"
#include "device/long_measurement.hpp"
#include "waiting.hpp"

namespace winnow::device {
namespace {

using testing::AllOf;
using testing::HasSubstr;

class OwnLocks : public testing::Test {
 protected:
  OwnLocks() { setenv("WINNOW_LOCK_DIR", folder.path().c_str(), 1); }
  ~OwnLocks() override {
    unsetenv("WINNOW_LOCK_DIR");
    unsetenv("WINNOW_LOCK_TIMEOUT");
  }

  base::TempDir folder{"locks"};
};

TEST_F(OwnLocks, AStoppedHolderIsNamedAndCanBeGivenUpOn) {
  const pid_t holder = fork();
  if (holder == 0) {
    const DeviceLock alone({}, DeviceLock::Purpose::Measure);
    raise(SIGSTOP);
    _exit(0);
  }
  waitpid(holder, nullptr, WUNTRACED);
  const auto names_it =
      AllOf(HasSubstr(fmt::format("process {} (device_tests", holder)), HasSubstr("stopped"));
  const auto use = [] { const DeviceLock lock({}, DeviceLock::Purpose::Use); };

  setenv("WINNOW_LOCK_TIMEOUT", "0.9", 1);
  testing::internal::CaptureStderr();
  EXPECT_THAT(use, testing::ThrowsMessage<base::MachineError>(names_it));
  EXPECT_THAT(testing::internal::GetCapturedStderr(), names_it);
  setenv("WINNOW_LOCK_TIMEOUT", "soon", 1);
  EXPECT_THAT(use, testing::ThrowsMessage<base::MachineError>(HasSubstr("must be a number")));

  kill(holder, SIGCONT);
  waitpid(holder, nullptr, 0);
  EXPECT_NO_THROW(use());
}

TEST_F(OwnLocks, AMeasurementStepsAsideForShortWorkAlone) {
  const auto use = [](DeviceLock::Purpose purpose) {
    return std::async(std::launch::async, [=] { const DeviceLock lock({}, purpose); });
  };
  const auto has_ended = [](const std::future<void>& work) {
    return work.wait_for(base::Seconds(0)) == std::future_status::ready;
  };
  const Specs cpu;
  bool may_be_shorter = true;
  std::future<void> long_use;
  std::future<void> short_use;
  LongMeasurement measurement(cpu, 0, [&] { return may_be_shorter; });
  long_use = use(DeviceLock::Purpose::LongUse);
  base::sleep_for(0.6);
  measurement.step_aside();
  may_be_shorter = false;
  short_use = use(DeviceLock::Purpose::Use);
  base::sleep_for(0.1);
  measurement.step_aside();
  EXPECT_EQ(measurement.seconds_aside(), 0);
  EXPECT_FALSE(has_ended(long_use) || has_ended(short_use));

  may_be_shorter = true;
  EXPECT_TRUE(comes_true([&] {
    measurement.step_aside();
    return has_ended(short_use);
  }));
}

TEST_F(OwnLocks, InsideARoundOnlyALongStepIsFollowedByABreak) {
  const Specs cpu;
  std::future<void> short_use;
  LongMeasurement measurement(cpu, 0, [] { return true; });
  const base::Stopwatch all;
  short_use = std::async(std::launch::async, [&] { const DeviceLock lock(cpu, DeviceLock::Purpose::Use); });
  // Short steps, until well after its turn. A busy machine may draw one out, and then a break is right.
  for (base::Stopwatch step; all.seconds() < 0.7 && measurement.seconds_aside() == 0;) {
    base::sleep_for(0.001);
    const base::Stopwatch next_step;
    measurement.step_aside_after_long_step();
    EXPECT_TRUE(measurement.seconds_aside() == 0 || step.seconds() - measurement.seconds_aside() > 0.02);
    step = next_step;
  }
  EXPECT_TRUE(comes_true([&] {
    base::sleep_for(0.05);
    measurement.step_aside_after_long_step();
    return short_use.wait_for(base::Seconds(0)) == std::future_status::ready;
  }));
}

// NFS turns flock() into a lock on all the bytes, which has this rule on any disk.
TEST_F(OwnLocks, ItsDescriptorAllowsTheLockThatNfsTakes) {
  const DeviceLock alone({}, DeviceLock::Purpose::Measure);
  const base::Path file = std::filesystem::canonical(folder.path() / "winnow-cpu.lock");
  int locked = 0;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    struct flock whole {
      .l_type = F_WRLCK
    };
    if (std::filesystem::read_symlink(entry) == file)
      locked += fcntl(std::stoi(entry.path().filename()), F_OFD_SETLK, &whole) == 0 ? 1 : 0;
  }
  EXPECT_EQ(locked, 1);
  EXPECT_EQ(std::filesystem::status(file).permissions(), std::filesystem::perms{0666});
}

}  // namespace
}  // namespace winnow::device
