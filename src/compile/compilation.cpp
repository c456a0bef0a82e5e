#include "compile/compilation.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <atomic>
#include <chrono>
#include <semaphore>

#include "base/cancel.hpp"
#include "base/cgroup.hpp"
#include "base/errors.hpp"
#include "base/parallel.hpp"
#include "base/text.hpp"
#include "base/unique_fd.hpp"
#include "base/waiting.hpp"
#include "compile/nvcc_stages.hpp"
#include "sandbox/process.hpp"

namespace winnow::compile {
namespace {

constexpr std::int64_t kMaxLibraryBytes = std::int64_t{256} << 20;
constexpr std::uintmax_t kFullDiskBytes = std::uintmax_t{4} << 20;
constexpr double kTimeoutSeconds = 1200;  // For each command.
constexpr double kSecondsAfterAFailure = 10;

// With PyTorch's own headers, one takes about this much.
constexpr std::uint64_t kCompilerBytes = std::uint64_t{2} << 30;

std::ptrdiff_t most_compilers() {
  return std::clamp<std::ptrdiff_t>(base::usable_memory() / kCompilerBytes, 1, base::usable_cores());
}

// The right to run one compiler.
class CompilerSlot {
 public:
  CompilerSlot() {
    for (base::Wait wait; !free_.try_acquire_for(std::chrono::milliseconds(50));)
      wait.go_on("a compiler: other builds have all the cores");
  }
  CompilerSlot(const CompilerSlot&) = delete;
  ~CompilerSlot() { free_.release(); }

 private:
  static inline std::counting_semaphore<> free_{most_compilers()};
};

void write_files(const base::Path& folder, const std::vector<File>& files) {
  for (const File& file : files) base::write_file_atomically(folder / file.name, file.text);
}

// A compiler can be made to leave anything at all under that name: a link, a pipe, a huge sparse file.
std::optional<std::string> read_plain_file(const base::Path& path) {
  const base::UniqueFd descriptor(open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  struct stat status {};
  if (!descriptor || fstat(descriptor.get(), &status) != 0 || !S_ISREG(status.st_mode) ||
      status.st_nlink != 1 || status.st_size == 0 || status.st_size > kMaxLibraryBytes) {
    return std::nullopt;
  }
  std::string bytes(status.st_size, '\0');
  if (read(descriptor.get(), bytes.data(), bytes.size()) != status.st_size) return std::nullopt;
  return bytes;
}

using sandbox::Completion;

std::string stage_folder(std::size_t index) { return fmt::format("stages{}", index); }

File module_id_of(const File& source, std::size_t index) {
  return {fmt::format("{}/{}.module_id", stage_folder(index), base::Path(source.name).stem().string()),
          fmt::format("_{:08x}_7_unit_cu_00000000", index)};
}

class SandboxedCompilers {
 public:
  SandboxedCompilers(const Toolchain& toolchain, const base::Path& scratch) : toolchain_(toolchain) {
    command_.directory = scratch / kSourceFolder;
    command_.timeout_seconds = kTimeoutSeconds;
    command_.policy = {
        .readable = toolchain.readable(), .scratch = scratch, .max_file_bytes = std::uint64_t{1} << 30};
    // A right kernel can need more than a small container has. Then the watchdog ends the build and names the
    // container, whereas a compiler that is refused memory looks like one that refuses the code.
    command_.policy->max_memory_bytes = sandbox::machine_memory_limit();
    // Diagnostics are parsed, so they must be in English with plain quotes.
    command_.environment = sandbox::child_environment({"LC_ALL=C"});
  }

  Completion run(const Strings& arguments, const std::string& input = {}) const {
    sandbox::Command command = command_;
    command.arguments = arguments;
    command.input = input;
    const CompilerSlot slot;
    const std::uint64_t earlier_kills = sandbox::count_oom_kills();
    Completion done = sandbox::run(toolchain_.installation, command);
    // A driver such as g++ only exits with 1 when the compiler proper is killed.
    if (done.exceeded == sandbox::Limit::Room ||
        (!done.succeeded() && sandbox::count_oom_kills() > earlier_kills)) {
      throw base::MachineError("memory ran out during the build: {}",
                               base::printable(base::shorten(base::trim(done.output), 500)));
    }
    if (done.ending == Completion::Ending::TimedOut) {
      done.output = fmt::format("error: the compiler did not finish in {} s\n", command.timeout_seconds);
    } else if (done.ending == Completion::Ending::Signalled) {
      done.output += fmt::format("\nerror: the compiler was ended by signal {}\n", done.code);
    }
    return done;
  }

  Completion run_nvcc_in_stages(const Strings& arguments, const File& source, std::size_t index) const {
    Strings dry_run = arguments;
    dry_run.insert(dry_run.end(), {"--dryrun", "--keep", "--keep-dir", "../" + stage_folder(index)});
    const auto stages = split_nvcc_stages(run(dry_run).output, "../" + module_id_of(source, index).name);
    if (!stages) return run(arguments);
    const Strings shell{"/bin/sh"};
    Completion host, device;
    base::for_each_in_parallel(2, 2, [&](std::size_t half) {
      (half == 0 ? host : device) = run(shell, half == 0 ? stages->host : stages->device);
    });
    if (!host.succeeded()) return host;
    if (!device.succeeded()) return device;
    Completion done = run(shell, stages->finish);
    done.output = host.output + device.output + done.output;
    return done;
  }

 private:
  const Toolchain& toolchain_;
  sandbox::Command command_;
};

// Once a source has failed, the others get a little longer to find errors of their own, and are then given
// up: a large kernel takes minutes, which the stock build would have to spend again.
std::vector<std::optional<Completion>> compile_all(std::size_t count,
                                                   const std::function<Completion(std::size_t)>& compile) {
  std::vector<std::optional<Completion>> compiled(count);
  std::atomic<int> running = 0;
  std::stop_source give_up;
  base::run_until_given_up(give_up.get_token(), [&] {
    base::for_each_in_parallel(count, base::usable_cores(), [&](std::size_t i) {
      ++running;
      const bool succeeded = compiled[i].emplace(compile(i)).succeeded();
      --running;
      if (succeeded) return;
      const auto patience = base::Deadline::after(kSecondsAfterAFailure);
      while (running > 0 && !patience.passed()) base::sleep_for(0.01);
      give_up.request_stop();
    });
  });
  return compiled;
}

void throw_if_disk_is_full(const base::Path& folder) {
  std::error_code error;
  const std::filesystem::space_info space = std::filesystem::space(folder, error);
  if (!error && space.available < kFullDiskBytes) {
    throw base::MachineError("the disk that holds {} is full", folder.string());
  }
}

}  // namespace

base::Result<Built, Refused> run_recipe(const Recipe& recipe, const Request& request,
                                        const std::vector<File>& generated, const Toolchain& toolchain,
                                        const base::Path& parent) {
  const base::TempDir scratch("build", parent);
  write_files(scratch.path() / kSourceFolder, request.sources);
  write_files(scratch.path() / kSourceFolder, request.headers);
  write_files(scratch.path() / kGeneratedFolder, generated);

  const auto is_staged = [&](std::size_t i) { return recipe.split_nvcc && request.sources[i].is_cuda(); };
  for (std::size_t i = 0; i < request.sources.size(); ++i) {
    if (is_staged(i)) write_files(scratch.path(), {module_id_of(request.sources[i], i)});
  }

  // From here on the folder's content is untrusted, and nothing more is written to it.
  const SandboxedCompilers compilers(toolchain, scratch.path());
  const auto compiled = compile_all(request.sources.size(), [&](std::size_t i) {
    const Strings& command = recipe.compile[i];
    return is_staged(i) ? compilers.run_nvcc_in_stages(command, request.sources[i], i)
                        : compilers.run(command);
  });
  Built built;
  Refused refused;
  const auto record = [&](const Completion& done) {
    built.output += done.output;
    if (!done.succeeded()) refused.outputs.push_back(done.output);
  };
  for (const auto& done : compiled) {
    if (done) record(*done);
  }
  for (const Strings& command : recipe.link) {
    if (refused.outputs.empty()) record(compilers.run(command));
  }
  if (!refused.outputs.empty()) {
    throw_if_disk_is_full(parent);
    return refused;
  }
  auto library = read_plain_file(scratch.path() / kLibraryFile);
  if (!library) return Refused{{"error: the linker left no library of a usable size; check extra_ldflags"}};
  built.library = std::move(*library);
  return built;
}

}  // namespace winnow::compile
