#include <fcntl.h>

#include <random>
#include <thread>

#include "base/errors.hpp"
#include "base/unique_fd.hpp"
#include "sandbox/captured_output.hpp"
#include "support.hpp"

namespace winnow::sandbox {
namespace {

using testing::HasSubstr;
using testing::Not;
using testing::ThrowsMessage;

TEST(Run, GivesInputAndTakesBothStreamsAndTheStatus) {
  Command command = shell("cat; echo trouble >&2; exit 3");
  command.input = std::string(300'000, 'x');
  const Completion done = run(kInstallation, command);
  EXPECT_EQ(done.ending, Completion::Ending::Exited);
  EXPECT_EQ(done.code, 3);
  EXPECT_EQ(done.output, command.input + "trouble\n");
}

TEST(Run, ReportsASignal) {
  const Completion done = run(kInstallation, shell("kill -TERM $$"));
  EXPECT_EQ(done.ending, Completion::Ending::Signalled);
  EXPECT_EQ(done.code, SIGTERM);
}

TEST(Run, PassesArgumentsAsTheyAre) {
  EXPECT_EQ(run(kInstallation, {{"printf", "%s|", "$HOME; *", "", "\xff"}}).output, "$HOME; *||\xff|");
}

TEST(Run, NamesWhatKeptItFromStarting) {
  const auto fails_with = [](const Command& command, const char* cause) {
    EXPECT_THAT([&] { run(kInstallation, command); }, ThrowsMessage<base::MachineError>(HasSubstr(cause)));
  };
  fails_with({}, "empty command");
  fails_with({{"winnow-no-such-program"}}, "not on PATH");
  fails_with({{"/no/such/program"}}, "No such file");
  fails_with({.arguments = {"true"}, .directory = "/no/such/folder"}, "cannot enter /no/such/folder");
  fails_with({.arguments = {"true"}, .directory = "/", .policy = Policy{.scratch = "/no/scratch"}},
             "/no/scratch is missing");
}

TEST(Run, PassesNoSecretAndNoDescriptor) {
  setenv("CUDA_CANARY_KEY", "canary", 1);
  setenv("CUDA_DEVICE_ORDER", "PCI_BUS_ID", 1);
  const base::UniqueFd stray(fcntl(STDIN_FILENO, F_DUPFD, 77));
  const std::string seen = run(kInstallation, shell("env; ls /proc/self/fd")).output;
  EXPECT_THAT(seen, Not(HasSubstr("CANARY")));
  EXPECT_THAT(seen, HasSubstr("CUDA_DEVICE_ORDER=PCI_BUS_ID\n"));
  EXPECT_THAT(seen, testing::EndsWith("\n0\n1\n2\n3\n"));  // The last is ls's own.
}

TEST(Run, MakesTheScratchFolderHome) {
  const base::TempDir scratch("scratch \xff");
  Command command = shell(R"(echo made > file; cat "$HOME/file" "$TMPDIR/file")");
  command.policy = Policy{.scratch = scratch.path()};
  EXPECT_EQ(run(kInstallation, command).output, "made\nmade\n");
}

TEST(Run, EndsAFloodOfOutputAtTheDeadline) {
  const Completion done =
      run(kInstallation, {.arguments = {"yes"}, .timeout_seconds = 0.2, .max_output_bytes = 1000});
  EXPECT_EQ(done.ending, Completion::Ending::TimedOut);
  EXPECT_LT(done.output.size(), 1100);
}

TEST(Run, IsSafeFromManyThreads) {
  std::vector<std::jthread> threads;
  threads.reserve(8);
  for (int i = 0; i < 8; ++i) {
    threads.emplace_back([text = std::to_string(i)] {
      for (int round = 0; round < 5; ++round) {
        EXPECT_EQ(run(kInstallation, {.arguments = {"cat"}, .input = text}).output, text);
      }
    });
  }
}

TEST(CapturedOutput, KeepsTheStartAndTheEndHoweverTheStreamIsCut) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 500; ++trial) {
    const std::size_t limit = random() % 40;
    std::string stream(random() % 200, ' ');
    for (char& letter : stream) letter = static_cast<char>('a' + random() % 26);
    CapturedOutput output(limit);
    for (std::size_t at = 0, step = 0; at < stream.size(); at += step) {
      step = 1 + random() % 30;
      output.append(std::string_view(stream).substr(at, step));
    }
    EXPECT_EQ(output.text(), stream.size() <= limit
                                 ? stream
                                 : stream.substr(0, limit / 2) + "\n[" +
                                       std::to_string(stream.size() - limit) + " bytes left out]\n" +
                                       stream.substr(stream.size() - (limit + 1) / 2));
  }
}

// The command starts a daemon, which tries to leave the group. The parameter: whether there is a policy.
class NothingIsLeft : public testing::TestWithParam<bool> {
 protected:
  Command daemon_then(const std::string& rest) const {
    Command command = shell(
        "(setsid sh -c 'echo $$ > pid; exec sleep 600' &); until [ -s pid ]; do sleep 0.01; done; " + rest);
    command.directory = folder_.path();
    if (GetParam()) command.policy = Policy{.scratch = folder_.path()};
    return command;
  }
  pid_t daemon() const { return pid_from(folder_.path() / "pid"); }
  bool daemon_started() const { return !base::try_read_file(folder_.path() / "pid").value_or("").empty(); }

 private:
  base::TempDir folder_{"daemon"};
};

TEST_P(NothingIsLeft, AfterAnExit) {
  EXPECT_TRUE(run(kInstallation, daemon_then("true")).succeeded());
  EXPECT_TRUE(is_dead(daemon()));
}

TEST_P(NothingIsLeft, AfterATimeOut) {
  Command command = daemon_then("sleep 600");
  for (command.timeout_seconds = 0.2; !daemon_started(); command.timeout_seconds *= 2) {
    ASSERT_EQ(run(kInstallation, command).ending, Completion::Ending::TimedOut);
  }
  EXPECT_TRUE(is_dead(daemon()));
}

TEST_P(NothingIsLeft, AfterCancellation) {
  std::jthread caller([&](const std::stop_token& token) {
    const base::CancelScope scope(token);
    EXPECT_THROW(run(kInstallation, daemon_then("sleep 600")), base::Cancelled);
  });
  const pid_t process = daemon();
  EXPECT_FALSE(is_dead(process));
  caller.request_stop();
  caller.join();
  EXPECT_TRUE(is_dead(process));
}

TEST_P(NothingIsLeft, AfterTheCallerIsKilled) {
  Child caller([&] { return run(kInstallation, daemon_then("sleep 600")).code; });
  const pid_t process = daemon();
  EXPECT_FALSE(is_dead(process));
  caller.end();
  EXPECT_TRUE(eventually([&] { return is_dead(process); }));
}

INSTANTIATE_TEST_SUITE_P(Run, NothingIsLeft, testing::Bool());

}  // namespace
}  // namespace winnow::sandbox
