#include "problem/solution.hpp"

#include "base/json_fields.hpp"
#include "base/text.hpp"
#include "base/words.hpp"
#include "problem/documents.hpp"
#include "problem/last_line.hpp"
#include "problem/source_file.hpp"

namespace winnow::problem {
namespace {

constexpr std::string_view kSolutionName = "WINNOW_SOLUTION";
constexpr std::size_t kMaxSolutionFiles = 1000;
// Of both dialects. `cuda_cpp` is left out: it is SOL-ExecBench's only word for plain C++ too.
constexpr std::string_view kGpuLanguages =
    "triton tilelang cuda cute_dsl cutile cudnn_frontend cutlass cudnn cublas";

using Words = std::vector<std::string>;
using Sources = std::map<std::string, std::string>;

struct StatedSource {
  std::string path;
  std::string content;
  WINNOW_FIELDS(path, content)
};

struct CompileOptions {
  Words cflags;
  Words cuda_cflags = {"-O3", "--use_fast_math"};
  Words ld_flags = {"-lcuda"};
  WINNOW_FIELDS(cflags, cuda_cflags, ld_flags)
};

struct BuildSpec {
  std::optional<Words> languages;  // SOL-ExecBench's. FlashInfer has one `language`.
  std::string language;
  Words target_hardware;
  std::string entry_point;
  std::optional<bool> destination_passing_style;
  std::optional<Binding> binding;
  std::optional<CompileOptions> compile_options;
  WINNOW_FIELDS(languages, language, target_hardware, entry_point, destination_passing_style, binding,
                compile_options)
};

struct StatedSolution {
  std::string name;
  std::string definition;
  BuildSpec spec;
  std::vector<StatedSource> sources;
  WINNOW_FIELDS(name, definition, spec, sources)
};

struct KitConfig {
  StatedSolution solution;
  BuildSpec build;
  WINNOW_FIELDS(solution, build)
};

bool is_python(const base::Path& file) { return file.extension() == ".py"; }
bool is_compiled(const base::Path& file) {
  return base::is_among(file.extension().string(), ".cu .cpp .cc .cxx .c");
}
bool is_source(const base::Path& file) {
  return is_python(file) || is_compiled(file) ||
         base::is_among(file.extension().string(), ".h .hpp .cuh .inl .inc");
}

std::string text_of_source(const base::Path& file) {
  return document_text(file, base::read_user_file(file, base::kMaxSourceBytes));
}

// On the same lines, so that a person can read it and an edit can find its text.
std::string python_string(std::string_view text) {
  if (!base::contains(text, "'''") && !text.ends_with('\'') && !text.ends_with('\\'))
    return fmt::format("r'''{}'''", text);
  return "'''" + base::replace_all(base::replace_all(text, "\\", "\\\\"), "'", "\\'") + "'''";
}

void check_size(std::size_t bytes) {
  if (bytes > base::kMaxSourceBytes)
    throw base::UsageError("it is larger than the limit of {}", base::format_bytes(base::kMaxSourceBytes));
}

Sources checked_sources(const std::vector<StatedSource>& listed) {
  if (listed.empty()) throw base::UsageError("a solution needs 'sources'");
  if (listed.size() > kMaxSolutionFiles)
    throw base::UsageError("it has more than the limit of {} files", kMaxSolutionFiles);
  Sources sources;
  for (const StatedSource& source : listed) {
    const base::Path path = base::Path(source.path).lexically_normal();
    if (path.is_absolute() || std::ranges::count(base::Path(source.path), base::Path("..")) > 0)
      throw base::UsageError("the path {} leaves the bundle", base::shorten(source.path, 200));
    if (!path.has_filename() || path == "." || base::printable(source.path) != source.path)
      throw base::UsageError("the path '{}' names no file", base::shorten(source.path, 200));
    if (!sources.emplace(path.string(), base::replace_all(source.content, "\r\n", "\n")).second)
      throw base::UsageError("the path {} comes twice", source.path);
  }
  return sources;
}

Solution how_to_build(const StatedSolution& stated_solution, const Sources& sources) {
  const BuildSpec& spec = stated_solution.spec;
  const std::size_t colons = spec.entry_point.find("::");
  Solution solution{.name = stated_solution.name,
                    .entry_file = base::Path(spec.entry_point.substr(0, colons)).lexically_normal(),
                    .function = colons == std::string::npos ? "" : spec.entry_point.substr(colons + 2),
                    .takes_outputs = spec.destination_passing_style,
                    .is_package = !spec.languages,
                    .is_loose = stated_solution.definition.empty(),
                    .hardware = spec.target_hardware};
  if (!base::is_identifier(solution.function))
    throw base::UsageError("'entry_point' must be FILE::FUNCTION, unlike '{}'",
                           base::shorten(spec.entry_point, 200));
  if (!sources.contains(solution.entry_file))
    throw base::UsageError("the entry point's file {} is not among the sources", solution.entry_file);
  if (sources.at(solution.entry_file).empty()) {
    throw base::UsageError(
        "the entry point's file {} has no content. In SOL-ExecBench's dialect it may lie beside the JSON's "
        "file",
        solution.entry_file);
  }
  const auto is_for_gpus = [](const std::string& language) {
    return base::is_among(language, kGpuLanguages);
  };
  solution.needs_gpu =
      std::ranges::any_of(spec.languages.value_or(Words{spec.language}), is_for_gpus) ||
      std::ranges::any_of(sources, [](const auto& one) { return one.first.ends_with(".cu"); });
  if (is_python(solution.entry_file)) return solution;

  solution.binding = spec.binding.value_or(spec.languages ? Binding::Torch : Binding::TvmFfi);
  for (const auto& [path, content] : sources) {
    // SOL-ExecBench compiles only what lies at the top.
    if (is_compiled(path) && !(spec.languages && base::contains(path, "/")))
      solution.compiled.push_back(path);
  }
  if (solution.binding == Binding::Python || solution.compiled.empty())
    throw base::UsageError("its entry point is not in Python, and it has no C++ or CUDA file to build");
  if (const auto& options = spec.compile_options) {
    solution.cflags = options->cflags;
    solution.cuda_cflags = options->cuda_cflags;
    solution.ld_flags = options->ld_flags;
  }
  return solution;
}

std::string solution_text(const StatedSolution& stated_solution, const EntryPoints& entry) {
  if (!stated_solution.definition.empty() && !entry.task.empty() &&
      stated_solution.definition != entry.task) {
    throw base::UsageError("it is a solution for the definition {}, and the problem is {}",
                           base::shorten(stated_solution.definition, 200), entry.task);
  }
  Sources sources = checked_sources(stated_solution.sources);
  const Solution solution = how_to_build(stated_solution, sources);
  std::string text;
  if (solution.binding == Binding::Python) text = sources.extract(solution.entry_file).mapped() + "\n\n";
  text += "WINNOW_FILES = {\n";
  for (const auto& [path, content] : sources)
    text += fmt::format("    {}: {},\n", base::dump_json(path), python_string(content));
  text = with_last_line(text + "}", kSolutionName, base::json_of(solution));
  check_size(text.size());
  if (text.find('\0') != std::string::npos) throw base::UsageError("one of its sources is not text");
  return text;
}

// SOL-ExecBench's command takes a source that has no content from the file of that name beside the JSON.
void fill_in_from(const base::Path& folder, std::vector<StatedSource>& sources) {
  checked_sources(sources);  // No path may leave the folder.
  std::size_t bytes = 0;
  for (auto& [path, content] : sources) {
    const base::Path file = folder / path;
    std::error_code missing;
    if (!content.empty() || !is_source(file) || !std::filesystem::is_regular_file(file, missing)) continue;
    content = text_of_source(file);
    bytes += content.size();
    check_size(bytes);
  }
}

std::vector<StatedSource> sources_under(const base::Path& folder) {
  std::vector<StatedSource> sources;
  std::size_t bytes = 0;
  for (const base::Path& file : files_under(folder)) {
    if (!is_source(file)) continue;
    sources.push_back({file.lexically_relative(folder), text_of_source(file)});
    bytes += sources.back().content.size();
    if (bytes > base::kMaxSourceBytes || sources.size() > kMaxSolutionFiles)
      throw base::UsageError("its sources are beyond the limit of {} files and {}", kMaxSolutionFiles,
                             base::format_bytes(base::kMaxSourceBytes));
  }
  if (sources.empty()) throw base::UsageError("it holds no Python, C++ or CUDA file");
  return sources;
}

// The one file that defines the function. A copy of the reference may lie beside it.
BuildSpec spec_of_loose(const std::vector<StatedSource>& sources, const std::string& function,
                        SuiteKind suite) {
  const EntryPoints wanted{.candidate = function, .suite = suite};
  BuildSpec spec;
  Words files;
  for (const auto& [path, content] : sources) {
    const bool exports_to_tvm = base::contains(content, "TVM_FFI_DLL_EXPORT_TYPED_FUNC");
    if (is_python(path) ? path == "reference.py" || !defines_candidate(content, wanted)
                        : !exports_to_tvm && !base::contains(content, "PYBIND11_MODULE"))
      continue;
    files.push_back(path);
    spec.binding = exports_to_tvm ? Binding::TvmFfi : Binding::Torch;
  }
  // Python files beside C++ ones build those themselves.
  if (std::ranges::any_of(files, is_python)) std::erase_if(files, std::not_fn(is_python));
  if (files.empty()) throw base::UsageError("none of its files defines {}", function);
  if (files.size() > 1) throw base::UsageError("{} each define an entry point", base::join(files, " and "));
  spec.entry_point = files.front() + "::" + function;
  if (suite != SuiteKind::FlashInfer) spec.languages.emplace();
  return spec;
}

StatedSolution solution_in_kit(const base::Path& folder, const Json& config, const EntryPoints& entry) {
  auto [solution, build] = base::from_json<KitConfig>(config, base::Reading::Record);
  std::error_code missing;
  const base::Path own = folder / "solution" / build.language;
  solution.sources = sources_under(std::filesystem::is_directory(own, missing) ? own : folder);
  if (!base::contains(build.entry_point, "::")) {
    const BuildSpec found = spec_of_loose(
        solution.sources, build.entry_point.empty() ? entry.candidate : build.entry_point, entry.suite);
    build.entry_point = found.entry_point;
    if (!build.binding) build.binding = found.binding;
  }
  solution.spec = build;
  return solution;
}

}  // namespace

base::Source read_solution(const std::string& name, std::string_view json, const EntryPoints& entry,
                           const std::optional<base::Path>& folder) {
  const Json document = parse_json_document(name, json);
  return {name, in_place(name, [&] {
            if (document.contains("reference")) throw base::UsageError("it is a definition, and no solution");
            auto stated = base::from_json<StatedSolution>(document, base::Reading::Record);
            if (folder && stated.spec.languages) fill_in_from(*folder, stated.sources);
            return solution_text(stated, entry);
          })};
}

base::Source read_solution_folder(const base::Path& folder, const EntryPoints& entry) {
  std::error_code missing;
  if (const base::Path file = folder / "solution.json"; std::filesystem::exists(file, missing))
    return read_source(file, entry);
  if (const base::Path file = folder / "config.toml"; std::filesystem::exists(file, missing)) {
    const Json config = parse_toml_document(file, read_document(file));
    return {folder,
            in_place(file, [&] { return solution_text(solution_in_kit(folder, config, entry), entry); })};
  }
  return {folder, in_place(folder, [&] {
            StatedSolution loose{.name = folder.filename(), .sources = sources_under(folder)};
            loose.spec = spec_of_loose(loose.sources, entry.candidate, entry.suite);
            return solution_text(loose, entry);
          })};
}

std::optional<Solution> solution_of(std::string_view text) {
  const auto json = last_line_of(text, kSolutionName);
  if (!json) return std::nullopt;
  try {
    return base::from_json<Solution>(*json, base::Reading::Record);
  } catch (const base::FieldError&) {
    return std::nullopt;  // An edit has broken it, which loading it will show.
  }
}

}  // namespace winnow::problem
