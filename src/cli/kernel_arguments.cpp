#include "cli/kernel_arguments.hpp"

#include "base/cancel.hpp"
#include "cli/judge_arguments.hpp"
#include "problem/source_file.hpp"
#include "service/kernel_tracker.hpp"
#include "service/listing.hpp"

namespace winnow::cli {

void KernelArguments::declare_options(Arguments& arguments) {
  store.declare(arguments);
  declare_judge_arguments(arguments, options);
}

void KernelArguments::declare_keeping(Arguments& arguments) {
  arguments.option("--note", note_, "What has changed and why, to be kept with the kernel");
  arguments.option("--parent", parent_,
                   "The id of the kernel that it was made from (default: what its file last held)");
  arguments.flag(
      "--record,!--no-record", keeps_,
      "Keep the kernel, and let it meet the best: with --store, in a workspace, or if .winnow exists");
}

void KernelArguments::open_record() {
  const bool is_wanted = keeps_ && (store.is_named() || current_workspace() || !note_.empty());
  if (!is_wanted && !store::Store::exists(store.directory())) return;
  store_.emplace(store.directory(), store::Store::Open::BestEffort);
  record_.emplace(*store_, client_, service::Keeping{.author = "command"});
}

store::Tried KernelArguments::stored_kernel(const service::ToolRequest& request, const std::string& id) {
  if (!record_) throw base::UsageError("there is no file {}, and no store that could have such a kernel", id);
  if (id == service::kBestKernel && keeps_) record_->catch_up(request, Context::stage);
  auto found = service::find_kernel(*record_, request, id);
  if (!found) throw base::UsageError(found.error().message);
  return std::move(*found);
}

base::Source KernelArguments::source_named(const service::ToolRequest& request, const std::string& word) {
  if (!service::names_a_kernel(word)) return problem::read_source(word, request.problem.entry);
  const store::Tried tried = stored_kernel(request, word);
  return {store::kernel_id(tried.kernel) + ".py", tried.code};
}

service::ToolRequest KernelArguments::request(const Context& context, const std::string& tool,
                                              std::vector<std::string>* rest) {
  constexpr int kMostNoteCharacters = 4000;  // As in the tools' schema.
  if (std::ranges::count_if(note_, [](char byte) { return (byte & 0xC0) != 0x80; }) > kMostNoteCharacters)
    throw base::UsageError("--note may have {} characters at most", kMostNoteCharacters);
  auto [problem, candidate] = files.read(context, rest);
  service::ToolRequest made{tool, std::move(problem), {}, options};
  made.stores.push_back(std::filesystem::absolute(store.directory()));
  if (service::names_a_kernel(options.baseline)) made.options.baseline = "eager";
  judge::validate(made.options);
  client_.connect(made.options);
  open_record();
  made.kernel = source_named(made, candidate);
  if (!service::names_a_kernel(candidate)) file_ = std::filesystem::absolute(candidate).lexically_normal();
  if (service::names_a_kernel(options.baseline)) {
    const store::Tried opponent = stored_kernel(made, options.baseline);
    made.opponent = {store::kernel_id(opponent.kernel), opponent.code};
  }
  return made;
}

service::Answer KernelArguments::call(const service::ToolRequest& request, const judge::Progress& progress) {
  const bool only_reads = request.tool == service::kDisassembleKernel && note_.empty();
  if (!record_ || !keeps_ || only_reads) return {client_.demand(request, progress)};
  service::Origin origin{.note = note_, .file = file_};
  if (!parent_.empty()) origin.parent = stored_kernel(request, parent_).kernel;
  const service::KernelNumber kernel = *record_->add(request, origin);
  service::Answer answer{client_.demand(request, progress)};
  if (answer.variants.empty() && !answer.interrupted)
    answer.text += "Stored as " + store::kernel_id(kernel) + ".\n";
  try {
    record_->take(request, kernel, origin, answer, progress);
  } catch (const base::Cancelled&) {  // In the contest. The verdict is stored, and worth showing.
    answer.interrupted = true;
    answer.add_notice(answer.kernel_id + service::kContestIsDue);
  }
  return answer;
}

void KernelArguments::note_output(const service::ToolRequest& request, const service::Answer& answer,
                                  const std::string& file) {
  const auto kernel = store::kernel_number(answer.kernel_id);
  if (kernel && !file.empty() && !answer.made_kernel.empty())
    record_.value().fetched_into(request, *kernel, file);
}

}  // namespace winnow::cli
