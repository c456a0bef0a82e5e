#include "worker/parent.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <csignal>
#include <system_error>

#include "base/c_strings.hpp"
#include "base/errors.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "sandbox/policy.hpp"

namespace winnow::worker {
namespace {

constexpr double kImportSeconds = 600;  // From a cold network file system, PyTorch takes minutes.
constexpr double kRequestSeconds = 120;
constexpr int kExitMilliseconds = 10'000;

// The current folder comes off the path, so that a user's torch.py or random.py is not imported by mistake.
constexpr const char* kBootstrap = R"(import sys
sys.path[:] = [entry for entry in sys.path if entry]
if sys.argv[1] not in sys.path:
    sys.path.insert(0, sys.argv[1])
from winnow.worker.parent import main
main(sys.argv[2]))";

std::vector<std::string> parent_environment(const base::Installation& installation, const Wrapper& wrapper) {
  std::vector<std::string> environment = wrapper.environment;  // The first of two settings wins.
  // A virtual environment that is not activated still has ninja beside its Python.
  environment.push_back("PATH=" + base::environment_variable("PATH").value_or("/usr/bin:/bin") + ":" +
                        installation.python.parent_path().string());
  for (const char* name : {"HOME", "PYTHONPATH", "PYTHONHOME", "PYTHONUSERBASE", "PYTHONNOUSERSITE"}) {
    if (const auto value = base::environment_variable(name)) environment.push_back(name + ("=" + *value));
  }
  environment.emplace_back("PYTHONUNBUFFERED=1");
  // GNU OpenMP's default is to spin for milliseconds. Where two of its threads meet on one core, as they can
  // when a worker is resumed, every parallel region would take that long.
  environment.push_back("GOMP_SPINCOUNT=" + base::environment_variable("GOMP_SPINCOUNT").value_or("5000"));
  // The driver makes and removes contexts one at a time, and its eight queues for copies are a quarter of
  // that work. Two still let an upload overlap a download. The queues for kernels stay as a program would
  // find them.
  environment.push_back("CUDA_DEVICE_MAX_COPY_CONNECTIONS=" +
                        base::environment_variable("CUDA_DEVICE_MAX_COPY_CONNECTIONS").value_or("2"));
  // Or else torch.cuda.is_available() starts CUDA, which then fails in every child.
  environment.emplace_back("PYTORCH_NVML_BASED_CUDA_CHECK=1");
  return sandbox::child_environment(std::move(environment));
}

// In a session of its own, so that Ctrl-C reaches the judge alone, which then ends everything in order.
// The socket is its standard input, which any wrapper passes on.
pid_t spawn_session(std::vector<std::string> words, std::vector<std::string> environment, int socket,
                    const base::Path& log) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, socket, STDIN_FILENO);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, log.c_str(), O_WRONLY | O_CREAT | O_APPEND, 0600);
  posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
  pid_t pid = 0;
  const int failure = posix_spawnp(&pid, words[0].c_str(), &files, &attributes, base::c_strings(words).data(),
                                   base::c_strings(environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (failure != 0)
    throw base::MachineError("cannot start " + words[0] + ": " + std::generic_category().message(failure));
  return pid;
}

bool hung_up(int socket, int wait_milliseconds) {
  pollfd watched{socket, POLLRDHUP, 0};
  return poll(&watched, 1, wait_milliseconds) > 0;
}

}  // namespace

Parent::Parent(const base::Installation& installation, const Wrapper& wrapper) {
  auto [ours, theirs] = socket_pair();
  std::vector<std::string> words = wrapper.command;
  words.insert(words.end(),
               {installation.python, "-c", kBootstrap, installation.package.parent_path(), workspace()});
  pid_ = spawn_session(words, parent_environment(installation, wrapper), theirs.get(),
                       workspace() / "parent.log");
  channel_ = std::make_unique<Channel>(std::move(ours));
}

Parent::~Parent() {
  if (facts_) {
    shutdown(channel_->descriptor(), SHUT_WR);
    hung_up(channel_->descriptor(), kExitMilliseconds);
  }
  killpg(pid_, SIGKILL);
  while (waitpid(pid_, nullptr, 0) < 0 && errno == EINTR) {
  }
}

Json Parent::receive(double seconds) {
  const auto message = channel_->receive(base::Deadline::after(seconds));
  if (message) return Json::parse(message->payload).at("body");
  shutdown(channel_->descriptor(), SHUT_RDWR);  // From now on it counts as dead.
  if (message.error().how == Broken::Failed)
    throw base::MachineError("cannot hear the process that loads PyTorch: " + message.error().reason);
  base::working_folder();  // Without one, PyTorch ends with a complaint about MKL.
  const std::string log = base::try_read_file(workspace() / "parent.log").value_or("");
  const char* what = message.error().how == Broken::TimedOut ? "does not answer" : "has ended";
  throw base::MachineError(std::string("the process that loads PyTorch ") + what + "\n" +
                           base::shorten(log, 3000));
}

const Json& Parent::facts() {
  const std::lock_guard lock(mutex_);
  if (facts_) return *facts_;
  facts_ = std::make_unique<Json>(receive(kImportSeconds));
  imported_.add(facts_->at("files"), started_);
  facts_->erase("files");
  has_facts_ = true;
  return *facts_;
}

bool Parent::alive() { return !hung_up(channel_->descriptor(), 0) && access(workspace().c_str(), F_OK) == 0; }

bool Parent::outdated() {
  pollfd greeting{channel_->descriptor(), POLLIN, 0};
  if (!has_facts_ && poll(&greeting, 1, 0) <= 0) return false;
  facts();
  return imported_.outdated(imported_.working_folder());
}

Json Parent::ask(Json request, const std::vector<int>& descriptors) {
  facts();
  const std::lock_guard lock(mutex_);
  request["id"] = ++last_request_;
  channel_->send(request.dump(), descriptors);  // If that fails, so does receive().
  while (true) {
    Json reply = receive(kRequestSeconds);
    if (reply.at("id") != last_request_) {  // To a request that was cancelled.
      if (reply.contains("pid")) send_discard(reply["pid"]);
    } else if (reply.contains("error")) {
      throw base::MachineError("cannot start a worker: " + reply["error"].get<std::string>());
    } else {
      return reply;
    }
  }
}

pid_t Parent::fork(int channel, int output) { return ask({{"op", "fork"}}, {channel, output}).at("pid"); }
int Parent::reap(pid_t worker) { return ask({{"op", "reap"}, {"pid", worker}}, {}).at("status"); }

void Parent::send_discard(pid_t worker) {
  const std::string frame = encode_frame(R"({"op": "discard", "pid": )" + std::to_string(worker) + "}");
  ::send(channel_->descriptor(), frame.data(), frame.size(), MSG_NOSIGNAL);
}

void Parent::preload_triton() {
  const std::lock_guard lock(mutex_);
  if (!std::exchange(has_triton_, true)) channel_->send(R"({"op": "preload_triton"})");
}

void Parent::discard(pid_t worker) noexcept {
  const std::lock_guard lock(mutex_);
  send_discard(worker);
}

}  // namespace winnow::worker
