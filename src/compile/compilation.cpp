#include "compile/compilation.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <chrono>
#include <condition_variable>
#include <future>
#include <mutex>

#include "base/cancel.hpp"
#include "base/errors.hpp"
#include "base/parallel.hpp"
#include "base/unique_fd.hpp"
#include "compile/nvcc_stages.hpp"
#include "sandbox/process.hpp"

namespace winnow::compile {
namespace {

constexpr std::int64_t kMaxLibraryBytes = std::int64_t{256} << 20;
constexpr std::uintmax_t kFullDiskBytes = std::uintmax_t{4} << 20;

// The right to run one compiler. The process has as many as it has cores.
class CompilerSlot {
 public:
  CompilerSlot() {
    std::unique_lock lock(mutex_);
    while (taken_ >= base::usable_cores()) {
      base::throw_if_cancelled();
      freed_.wait_for(lock, std::chrono::milliseconds(50));
    }
    ++taken_;
  }
  CompilerSlot(const CompilerSlot&) = delete;
  ~CompilerSlot() {
    const std::lock_guard lock(mutex_);
    --taken_;
    freed_.notify_one();
  }

 private:
  static inline std::mutex mutex_;
  static inline std::condition_variable freed_;
  static inline int taken_ = 0;
};

void write_files(const base::Path& folder, const std::vector<File>& files) {
  for (const File& file : files) {
    const base::Path path = folder / file.name;
    std::error_code reported_below;
    std::filesystem::create_directories(path.parent_path(), reported_below);
    const base::UniqueFd descriptor(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    if (!descriptor) base::throw_errno("cannot write " + path.string());
    base::write_all(descriptor.get(), file.text);
  }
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

template <typename Work>
std::future<Completion> in_background(Work work) {
  return std::async(std::launch::async, [work = std::move(work), token = base::current_stop_token()] {
    const base::CancelScope scope(token);
    return work();
  });
}

std::string stage_folder(std::size_t index) { return fmt::format("stages{}", index); }

File module_id_of(const File& source, std::size_t index) {
  return {fmt::format("{}/{}.module_id", stage_folder(index), base::Path(source.name).stem().string()),
          fmt::format("_{:08x}_7_unit_cu_00000000", index)};
}

class Workshop {
 public:
  Workshop(const Toolchain& toolchain, const base::Path& scratch, double timeout_seconds)
      : toolchain_(toolchain) {
    command_.directory = scratch / kSourceFolder;
    command_.timeout_seconds = timeout_seconds;
    command_.policy = {
        .readable = toolchain.readable(), .scratch = scratch, .max_file_bytes = std::uint64_t{1} << 30};
    // Diagnostics are parsed, so they must be in English with plain quotes.
    std::erase_if(command_.environment,
                  [](const std::string& variable) { return variable.starts_with("LC_ALL="); });
    command_.environment.emplace_back("LC_ALL=C");
  }

  Completion run(const Strings& arguments, const std::string& input = {}) const {
    sandbox::Command command = command_;
    command.arguments = arguments;
    command.input = input;
    const CompilerSlot slot;
    Completion done = sandbox::run(toolchain_.installation, command);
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
    auto running = in_background([&] { return run(shell, stages->host); });
    Completion device = run(shell, stages->device), host = running.get();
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

void throw_if_disk_is_full(const base::Path& folder) {
  std::error_code error;
  const std::filesystem::space_info space = std::filesystem::space(folder, error);
  if (!error && space.available < kFullDiskBytes) {
    throw base::MachineError(fmt::format("the disk that holds {} is full", folder.string()));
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
  const Workshop workshop(toolchain, scratch.path(), recipe.timeout_seconds);
  std::vector<std::future<Completion>> compilers(request.sources.size());
  for (std::size_t i = 0; i < compilers.size(); ++i) {
    compilers[i] = in_background([&, i] {
      const Strings& command = recipe.compile[i];
      return is_staged(i) ? workshop.run_nvcc_in_stages(command, request.sources[i], i)
                          : workshop.run(command);
    });
  }
  Built built;
  Refused refused;
  const auto record = [&](const Completion& done) {
    built.output += done.output;
    if (!done.succeeded()) refused.outputs.push_back(done.output);
  };
  for (auto& compiler : compilers) record(compiler.get());
  if (refused.outputs.empty()) record(workshop.run(recipe.link));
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
