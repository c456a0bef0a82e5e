#include <fmt/core.h>

#include <limits>

#include "base/text.hpp"
#include "cli/judge_arguments.hpp"
#include "cli/kernel_file.hpp"
#include "cli/store_option.hpp"
#include "cli/tool_client.hpp"
#include "service/kernel_tracker.hpp"
#include "service/listing.hpp"
#include "service/record.hpp"

namespace winnow::cli {
namespace {

// All the store's, or those of one problem.
service::ToolResult list_records(const store::Records& records, const std::string& problem_source) {
  service::ToolResult listed{.result = {{"records", Json::array()}}};
  for (const auto& [id, subject, count] : records.all()) {
    if (!problem_source.empty() && subject.problem_source != problem_source) continue;
    const store::Tried best = records.best(id).value_or(store::Tried{});
    listed.result["records"].push_back(
        {{"problem", subject.problem},
         {"problem_path", subject.problem_path},
         {"terms", subject.terms},
         {"kernels", count},
         {"best", best.promoted ? Json(store::kernel_id(best.kernel)) : Json()},
         {"time_us", base::or_null(best.time_us)}});
    listed.text +=
        fmt::format("{} {}: {} tried", subject.problem_path, base::dump_json(subject.terms), count);
    if (best.time_us)
      listed.text += fmt::format(", best {} at {}", store::kernel_id(best.kernel),
                                 base::format_microseconds(*best.time_us));
    listed.text += '\n';
  }
  return listed;
}

class KernelsCommand {
 public:
  int run(const Context& context, Arguments& arguments) {
    ToolClient client(context, {.spare_worker = true});
    arguments.option("PROBLEM", problem_,
                     "A file or a name (default: the workspace's; else the records are listed)");
    arguments.option("KERNEL", kernel_, "An id such as k3, or best, to show that kernel");
    arguments.option("--out", out_, "With KERNEL: write its source to this file");
    arguments.flag("--all", all_, "Lists every kernel, as --json does, and not just the latest 20");
    arguments.flag("--settle", settle_, "First lets every kernel that may be faster meet the best");
    folder_.declare(arguments);
    declare_judge_arguments(arguments, request_.options);
    client.declare_remote(arguments);
    if (!arguments.parse()) return kDone;

    client.connect(request_.options);
    if (kernel_.empty() && service::names_a_kernel(problem_)) std::swap(kernel_, problem_);
    if (problem_.empty()) problem_ = usual_problem();
    if (kernel_.empty() && !out_.empty()) throw base::UsageError("--out needs a kernel, such as k3 or best");
    if (problem_.empty() && (settle_ || kernel_ == service::kBestKernel))
      throw base::UsageError("that needs a PROBLEM");
    if (!problem_.empty()) request_.problem = problem::load_problem(context.installation, problem_);
    request_.stores.push_back(std::filesystem::absolute(folder_.directory()));
    folder_.require_folder_if_named();
    const service::Answer answer{store::Store::exists(folder_.directory()) ? look(context, client)
                                                                           : nothing()};
    context.print(answer.whole_result(), answer.text);
    return kDone;
  }

 private:
  service::ToolResult nothing() const {
    if (!kernel_.empty())
      throw base::UsageError("there is no kernel '{}': nothing has been tried yet", kernel_);
    const Json none =
        problem_.empty()
            ? Json{{"records", Json::array()}}
            : Json{{"kernels", Json::array()}, {"best", nullptr}, {"total", 0}, {"unchallenged", 0}};
    return {.text = "No kernel has been tried yet.", .result = none};
  }

  service::ToolResult look(const Context& context, ToolClient& client) {
    store::Store store(folder_.directory(), store::Store::Open::Existing);
    service::Record record(store, client, {});
    if (settle_) record.settle(request_, std::numeric_limits<std::size_t>::max(), Context::progress);
    if (kernel_ == service::kBestKernel && !out_.empty()) record.catch_up(request_, Context::progress);
    if (!kernel_.empty()) return fetch(record);
    if (problem_.empty()) return list_records(store.records(), "");
    request_.arguments = {{"limit", all_ || context.json ? std::numeric_limits<int>::max() : 20}};
    service::ToolResult listed = service::list_kernels(record, request_);
    if (listed.result["total"] != 0) return listed;
    const std::string others = list_records(store.records(), request_.problem.source.text).text;
    if (!others.empty()) listed.add_notice("With other options:\n" + others);
    return listed;
  }

  service::ToolResult fetch(service::Record& record) {
    request_.arguments = {{"kernel_id", kernel_}};
    service::ToolResult found = service::get_kernel(record, request_);
    if (!found.ok()) throw base::UsageError(found.text);
    if (out_.empty()) return found;
    KernelFile out(out_, problem_, request_.problem.entry);
    keep_what_is_there(record);
    out.update(found.result["kernel_code"]);
    const std::string id = found.result["id"];
    record.fetched_into(request_, store::kernel_number(id).value(), out_);
    found.text = fmt::format("{} is in {}\n", id, out_);
    for (const std::string& notice : found.notices) found.text += notice + '\n';
    return found;
  }

  // Work that was never judged would be lost.
  void keep_what_is_there(service::Record& record) const {
    service::ToolRequest held = request_;
    held.kernel.text = base::try_read_file(out_).value_or("");
    if (base::trim(held.kernel.text).empty() || record.knows(held.kernel.text)) return;
    const service::Origin origin{.file = std::filesystem::absolute(out_).lexically_normal()};
    Context::progress(
        fmt::format("What {} held is kept as {}", out_, store::kernel_id(*record.add(held, origin))));
  }

  std::string problem_;
  std::string kernel_;
  std::string out_;
  bool all_ = false;
  bool settle_ = false;
  StoreToRead folder_;
  service::ToolRequest request_{.options = usual_options()};
};

}  // namespace

int kernels_command(const Context& context, Arguments& arguments) {
  return KernelsCommand().run(context, arguments);
}

}  // namespace winnow::cli
