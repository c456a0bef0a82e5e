#include "compile/builder.hpp"

#include <fmt/core.h>

#include <mutex>

#include "base/clock.hpp"
#include "base/errors.hpp"
#include "base/hash.hpp"
#include "base/json.hpp"
#include "base/names.hpp"
#include "base/random.hpp"
#include "base/text.hpp"
#include "base/waiting.hpp"
#include "compile/architecture.hpp"
#include "compile/cache.hpp"
#include "compile/cutlass.hpp"
#include "compile/folders.hpp"
#include "compile/messages.hpp"
#include "compile/soundness.hpp"
#include "compile/triage.hpp"

namespace winnow::compile {
namespace {

using Outcome = base::Result<Extension, BuildFailure>;

constexpr int kFirstGpuWithOwnInstructions = 90;

// Found out when it is first needed, and again if that failed.
class Identity {
 public:
  using Identify = std::string (*)(const Toolchain&);
  explicit Identity(Identify identify) : identify_(identify) {}

  std::string of(const Toolchain& toolchain) {
    const std::lock_guard lock(mutex_);
    if (text_.empty()) text_ = identify_(toolchain);
    return text_;
  }

 private:
  Identify identify_;
  std::mutex mutex_;
  std::string text_;
};

struct Resources {
  Toolchain toolchain;
  TorchHeaders torch{toolchain.torch_includes};
  Cache cache = Cache::of_this_user();
  Identity host_compiler{identify_host_compiler};
  Identity cuda_compiler{identify_cuda_compiler};
  Identity light_headers{identify_light_headers};
  // For each path, so that builds which fail together wait for one known good kernel.
  std::timed_mutex proving_light;
  std::timed_mutex proving_stock;
};

class Job {
 public:
  Job(Resources& resources, Request request, const Target& target, const base::Source& candidate,
      const base::Path& inbox)
      : resources_(resources),
        target_(target),
        request_(std::move(request)),
        words_(words_of(request_)),
        candidate_(candidate),
        inbox_(inbox) {
    if (!words_.uses_extension_name) request_.name = kNeutralName;
  }

  Outcome run() {
    if (target_.is_stub) return build_stub();
    closed_folders_ = remove_closed_folders(request_, resources_.toolchain, inbox_);
    if (target_.mode == BuildMode::Stock) return build_stock();
    if (auto outcome = build_light()) return std::move(*outcome);
    if (target_.mode == BuildMode::Auto) return build_stock();
    return BuildFailure{.message =
                            fmt::format("the light headers do not cover this code ({}). Use --build auto.",
                                        fallback_reason_)};
  }

  BuildPath path() const { return path_; }

 private:
  // The errors, and what the first of them calls for.
  BuildFailure explain(const Refused& refused) const {
    BuildFailure failure = explain_failure(refused, request_, candidate_);
    const std::vector<Diagnostic> all = parse_diagnostics(refused.outputs.front(), request_);
    const auto first = std::ranges::find(all, Diagnostic::Kind::Error, &Diagnostic::kind);
    if (first == all.end()) return failure;
    const auto header = missing_header(*first);
    if (header && is_cutlass_header(*header) && !resources_.toolchain.cutlass) {
      failure.blame = BuildFailure::Blame::Package;
      failure.remedy = kGetCutlass;
    } else if (header && !closed_folders_.empty()) {
      failure.message += fmt::format(
          "\nThese folders are missing, or closed to the compiler's sandbox: {}. It may read those in CPATH.",
          base::printable(base::shorten(base::join(closed_folders_, ", "), 500)));
    } else if (lacks_instruction(*first) && target_.cuda_architecture >= kFirstGpuWithOwnInstructions &&
               contains(first->message, fmt::format("'sm_{}'", target_.cuda_architecture))) {
      failure.message += fmt::format(
          "\nInstructions that only this GPU has need -gencode=arch=compute_{0}a,code=sm_{0}a in "
          "extra_cuda_cflags.",
          target_.cuda_architecture);
    }
    return failure;
  }

  // Nothing if the light headers do not serve.
  std::optional<Outcome> build_light() {
    const Recipe recipe = make_recipe(request_, resources_.toolchain, path_);
    std::vector<File> generated = generate_headers(words_, resources_.torch, Breadth::Narrow);
    const std::string key = key_of(request_, recipe, generated);
    if (const auto entry = resources_.cache.find(key)) {
      if (!entry->library.empty()) return deliver(*entry, true);
      fallback_reason_ = entry->notes;
      return std::nullopt;
    }
    std::optional<BuildFailure> mistake;
    for (const Breadth breadth : {Breadth::Narrow, Breadth::Wide}) {
      if (breadth == Breadth::Wide) generated = generate_headers(words_, resources_.torch, breadth);
      auto built = run_recipe(recipe, request_, generated, resources_.toolchain, inbox_);
      if (built) return keep(key, std::move(*built));
      fallback_reason_.clear();
      mistake = find_mistake(built.error(), breadth);
      if (mistake || !fallback_reason_.empty()) break;
    }
    const bool lacks_package = mistake && mistake->blame == BuildFailure::Blame::Package;
    if (const auto fault = lacks_package ? std::nullopt : find_toolchain_fault()) {
      if (target_.mode == BuildMode::Fast) throw base::MachineError(*fault);
      fallback_reason_ = *fault;  // PyTorch's own headers may still serve.
      return std::nullopt;
    }
    if (mistake) return std::move(*mistake);
    resources_.cache.store(key, {.notes = fallback_reason_});
    return std::nullopt;
  }

  // If there is none, and wider headers would not do either, this sets the reason to fall back.
  std::optional<BuildFailure> find_mistake(const Refused& refused, Breadth breadth) {
    for (const std::string& output : refused.outputs) {
      const std::vector<Diagnostic> all = parse_diagnostics(output, request_);
      const auto first = std::ranges::find(all, Diagnostic::Kind::Error, &Diagnostic::kind);
      const Triage verdict =
          first == all.end() ? Triage{Cause::Mistake} : triage(*first, words_, resources_.torch, breadth);
      if (verdict.cause == Cause::Mistake) {
        BuildFailure failure = explain({{output}});
        if (!verdict.hint.empty()) failure.message += "\n" + verdict.hint;
        return failure;
      }
      if (verdict.cause == Cause::Uncovered && fallback_reason_.empty()) {
        fallback_reason_ = tidy_message(first->message);
        if (!first->place.text().empty())
          fallback_reason_ += fmt::format(", in `{}`", tidy_message(first->place.text()));
      }
    }
    return std::nullopt;
  }

  Outcome build_stock() {
    path_ = BuildPath::Stock;
    const Recipe recipe = make_recipe(request_, resources_.toolchain, path_);
    const std::string key = key_of(request_, recipe, {});
    if (const auto entry = resources_.cache.find(key)) return deliver(*entry, true);
    if (!resources_.torch.has_file("Python.h")) {
      throw base::MachineError("a build with PyTorch's own headers needs Python.h: install python3-dev");
    }
    auto built = run_recipe(recipe, request_, {}, resources_.toolchain, inbox_);
    if (built) return keep(key, std::move(*built));
    BuildFailure failure = explain(built.error());
    if (failure.blame == BuildFailure::Blame::Package) return failure;
    if (const auto fault = find_toolchain_fault()) throw base::MachineError(*fault);
    return failure;
  }

  Outcome build_stub() {
    path_ = BuildPath::Stock;
    const Recipe recipe = make_stub_recipe(request_, resources_.toolchain);
    const std::string key = key_of(request_, recipe, {});
    if (const auto entry = resources_.cache.find(key)) return deliver(*entry, true);
    auto built = run_recipe(recipe, request_, {}, resources_.toolchain, inbox_);
    if (!built) return explain(built.error());
    return keep(key, std::move(*built));
  }

  // Builds a known good kernel on this path, in the same sandbox. The cache remembers a success for as long
  // as the toolchain and the sandbox stay the same.
  std::optional<std::string> find_toolchain_fault() {
    const Toolchain& toolchain = resources_.toolchain;
    const bool is_light = path_ == BuildPath::Fast;
    const Request good = known_good_request(request_.with_cuda, target_);
    const Recipe recipe = make_recipe(good, toolchain, path_);
    const std::vector<File> generated =
        is_light ? generate_headers(words_of(good), resources_.torch, Breadth::Narrow) : std::vector<File>();
    base::LabelledHash hash;
    hash.add("known good", key_of(good, recipe, generated));
    for (const base::Path& path : toolchain.readable()) hash.add("readable", path.string());

    const auto turn = base::wait_to_lock(is_light ? resources_.proving_light : resources_.proving_stock,
                                         "a test of the toolchain");
    if (resources_.cache.find(hash.hex())) return std::nullopt;
    const auto built = run_recipe(recipe, good, generated, toolchain, inbox_);
    if (!built) {
      return fmt::format("the toolchain cannot build a known good {} kernel with {} headers: {}",
                         good.with_cuda ? "CUDA" : "C++", is_light ? "the light" : "PyTorch's",
                         explain_failure(built.error(), good, {}).message);
    }
    resources_.cache.store(hash.hex(), {});
    return std::nullopt;
  }

  std::string key_of(const Request& request, const Recipe& recipe, const std::vector<File>& generated) {
    const Toolchain& toolchain = resources_.toolchain;
    base::LabelledHash hash;
    hash.add("winnow", base::version()).add("torch", toolchain.torch_identity);
    hash.add("c++", resources_.host_compiler.of(toolchain));
    if (request.with_cuda) hash.add("nvcc", resources_.cuda_compiler.of(toolchain));
    if (path_ == BuildPath::Fast) hash.add("light headers", resources_.light_headers.of(toolchain));
    if (toolchain.cutlass && mentions_cutlass(request))
      hash.add("cutlass", base::try_read_file(*toolchain.cutlass / "include/cutlass/version.h").value_or(""));
    for (const base::Path folder : request.include_paths) {
      // An installed package's headers are not read, but installing it again makes its folders anew.
      std::error_code missing;
      if (!folder.is_absolute()) continue;
      hash.add("folder changed", std::to_string(last_write_time(folder, missing).time_since_epoch().count()));
    }
    std::vector<Strings> commands = recipe.compile;
    std::ranges::copy(recipe.link, std::back_inserter(commands));
    for (const Strings& command : commands) {
      hash.add("command", "");
      for (const std::string& word : command) {
        hash.add("word", word);
        if (contains(word, "=native")) hash.add("cpu", identify_cpu());
      }
    }
    for (const std::vector<File>* files : {&request.sources, &request.headers, &generated}) {
      hash.add("folder", "");
      for (const File& file : *files) hash.add("file", file.name).add("text", file.text);
    }
    return hash.hex();
  }

  Extension keep(const std::string& key, Built built) {
    const CacheEntry entry{std::move(built.library), lines_worth_keeping(built.output, request_)};
    resources_.cache.store(key, entry);
    return deliver(entry, false);
  }

  // A copy, under a name of its own: loading one file twice would share its static variables.
  Extension deliver(const CacheEntry& entry, bool cached) {
    require_cxx_runtime_for(entry.library, resources_.toolchain);
    const base::Path library = inbox_ / fmt::format("extension-{:016x}.so", base::random_seed());
    base::write_file_atomically(library, entry.library);
    return {.library = library,
            .path = path_,
            .cached = cached,
            .fallback_reason = fallback_reason_,
            .remarks = remarks(entry.notes, request_, candidate_)};
  }

  Resources& resources_;
  Target target_;
  Request request_;
  Words words_;
  const base::Source& candidate_;
  const base::Path& inbox_;
  BuildPath path_ = BuildPath::Fast;
  std::string fallback_reason_;
  Strings closed_folders_;
};

BuildFailure refusal(const BadRequest& bad) {
  return {.blame = bad.by_users_setting ? BuildFailure::Blame::Machine : BuildFailure::Blame::Candidate,
          .path = BuildPath::None,
          .message = bad.message};
}

Outcome run_job(Resources& resources, Request request, const Target& target, const base::Source& candidate,
                const base::Path& inbox) {
  const base::Stopwatch watch;
  if (request.with_cuda) {
    auto flags = flags_for_gpu(request.cuda_cflags, target, request.arch_list.value_or(""));
    if (!flags) return refusal(flags.error());
    request.cuda_cflags = std::move(*flags);
  }
  Job job(resources, std::move(request), target, candidate, inbox);
  BuildFailure failure;
  try {
    Outcome outcome = job.run();
    if (outcome) {
      outcome->seconds = watch.seconds();
      return outcome;
    }
    failure = outcome.error();
  } catch (const base::MachineError& error) {
    failure = {.blame = BuildFailure::Blame::Machine, .message = error.what()};
  }
  failure.path = job.path();
  failure.seconds = watch.seconds();
  return failure;
}

// It cannot run, but its author may still want to hear the compiler. As in PyTorch, the user names the GPU.
BuildFailure compile_without_gpu(Resources& resources, Request request, Target target,
                                 const base::Source& candidate, const base::Path& inbox) {
  target.cuda_architecture = newest_gpu_of(base::environment_variable("TORCH_CUDA_ARCH_LIST").value_or(""));
  if (target.cuda_architecture == 0) {
    return refusal(
        {"this extension uses CUDA, but the device is the CPU. Run it with --device cuda on a machine that "
         "has a GPU, or write the kernel in C++, in cpp_sources alone. To only compile it here, set "
         "TORCH_CUDA_ARCH_LIST, as to 9.0."});
  }
  const Outcome built = run_job(resources, std::move(request), target, candidate, inbox);
  if (!built) return built.error();
  return {
      .blame = BuildFailure::Blame::Hardware,
      .path = built->path,
      .seconds = built->seconds,
      .message = fmt::format("it compiles for sm_{}, but CUDA cannot run here: the device is the CPU.\n{}",
                             target.cuda_architecture, base::trim(built->remarks)),
      .library = built->library};
}

}  // namespace

struct Builder::State : Resources {};

Builder::Builder(base::Installation installation, const Json& torch)
    : state_(new State{{Toolchain(std::move(installation), torch)}}) {}

Builder::~Builder() = default;

Outcome Builder::build(const Json& request, const Target& target, const base::Source& candidate,
                       const base::Path& inbox) {
  auto checked = read_request(request);
  if (!checked) return refusal(checked.error());
  if (checked->with_cuda && target.cuda_architecture == 0)
    return compile_without_gpu(*state_, std::move(*checked), target, candidate, inbox);
  return run_job(*state_, std::move(*checked), target, candidate, inbox);
}

Json to_json(const Extension& extension) {
  return {{"library", extension.library.string()}, {"path", base::name_of(extension.path)}};
}

}  // namespace winnow::compile
