#include <algorithm>
#include <cstdio>

#include "base/cancel.hpp"
#include "base/text.hpp"
#include "cli/store_option.hpp"
#include "judge/result/evaluation.hpp"
#include "report/entry.hpp"
#include "report/exports.hpp"
#include "store/store.hpp"

namespace winnow::cli {
namespace {

class RunsCommand final : public Command {
 public:
  Help help() const override {
    return {"runs", "List the stored runs, or export them",
            "winnow runs --outcome correct --export jsonl > runs.jsonl"};
  }

  void declare(Arguments& arguments) override {
    store_.declare(arguments);
    arguments.option("--id", id_, "Only the run with this id");
    arguments.option("--name", name_, "Only the runs with this name, such as a sweep's");
    arguments.option("--model", model_, "Only the runs of this model");
    arguments.option("--problem", problem_, "Only the runs of this problem: its file's name");
    arguments.option("--outcome", outcome_, "Only the runs with this outcome, such as correct");
    arguments.option("--export", format_, "Print them as jsonl (whole trajectories) or csv");
  }

  int run(const Context& context) override {
    if (format_ && format_ != "jsonl" && format_ != "csv") {
      throw base::UsageError("--export takes jsonl or csv, not '" + *format_ + "'");
    }
    if (format_ && context.json) throw base::UsageError("--export and --json exclude each other");
    if (outcome_ && outcome_ != "no_kernel" && !base::from_name<judge::Verdict>(*outcome_)) {
      throw base::UsageError("--outcome takes " + base::join(base::all_names<judge::Verdict>(), ", ") +
                             " or no_kernel, not '" + *outcome_ + "'");
    }
    store_.require_folder_if_named();
    std::optional<store::Store> store;
    if (store::Store::exists(store_.directory()))
      store.emplace(store_.directory(), store::Store::Open::Existing);
    const std::vector<std::int64_t> ids = store ? store->ids() : std::vector<std::int64_t>();

    Json summaries = Json::array();
    report::Listing listing;
    report::Definitions definitions;
    std::size_t matches = 0;
    bool reader_wants_more = format_ != "csv" || emit(report::csv_header());
    for (const std::int64_t id : ids) {
      base::throw_if_cancelled();
      const auto outline = reader_wants_more && (!id_ || id == *id_) ? store->outline(id) : std::nullopt;
      if (!outline || !wanted(outline->run)) continue;
      ++matches;
      definitions.add(report::Standing(outline->run.outcome, report::Field(outline->run.evaluation)));
      if (format_) {
        reader_wants_more = emit(format_ == "csv" ? report::csv_line(*outline) : trajectory_line(*store, id));
      } else if (context.json) {
        summaries.push_back(store::summary_json(*outline));
      } else {
        listing.add(*outline);
      }
    }
    const std::string none = ids.empty() ? store_.no_runs_message() : "No stored run matches.";
    if (!format_) context.print(summaries, matches > 0 ? listing.text() : none);
    if (matches == 0 && reader_wants_more && (format_ || context.json)) Context::progress(none);
    if (definitions.mixed()) {
      std::fflush(stdout);
      Context::progress(definitions.notice("run"));
    }
    return kDone;
  }

 private:
  bool wanted(const store::Run& run) const {
    return (!name_ || name_ == run.name) && (!model_ || model_ == run.model) &&
           (!problem_ || problem_ == run.problem || problem_ == run.problem + ".py") &&
           (!outcome_ || outcome_ == run.outcome);
  }

  static std::string trajectory_line(const store::Store& store, std::int64_t id) {
    const auto run = store.load(id);
    return run ? base::dump_json(report::trajectory_json(*run)) + '\n' : "";
  }

  // An export goes out run by run, since it can be larger than memory. False once the reader has left.
  static bool emit(std::string_view text) {
    if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0)
      return true;
    if (errno != EPIPE) base::throw_errno("cannot write the export");
    return false;
  }

  StoreToRead store_;
  std::optional<int> id_;
  std::optional<std::string> name_;
  std::optional<std::string> model_;
  std::optional<std::string> problem_;
  std::optional<std::string> outcome_;
  std::optional<std::string> format_;
};

}  // namespace

std::unique_ptr<Command> runs_command() { return std::make_unique<RunsCommand>(); }

}  // namespace winnow::cli
