#include "service/record.hpp"

#include <cmath>

#include "base/clock.hpp"
#include "base/text.hpp"
#include "device/device_id.hpp"
#include "service/contest.hpp"
#include "service/tuner.hpp"

namespace winnow::service {
namespace {

// Besides that of the kernel at hand. Once the fastest has won, most others have no hope.
constexpr std::size_t kOverdueContestsInACall = 2;

// A device that is named need not be on this machine.
bool is_for_gpu(const judge::Options& options) {
  return (options.device.empty() ? device::resolve_device("") : device::parse_device(options.device))
      .is_cuda();
}

std::size_t count_unchallenged(const store::Records& records, std::int64_t record,
                               const std::optional<store::Tried>& holder, const judge::Options& options) {
  const double best_us = (holder ? holder->time_us : std::nullopt).value_or(HUGE_VAL);
  return records.challengers(record, best_us * hopeless_factor(is_for_gpu(options))).size();
}

bool holds_a_profile(const ToolRequest& request, const ToolResult& result) {
  return result.ok() && (request.tool == kProfileKernel || request.tool == kReportProfile);
}

}  // namespace

Json terms_for(const judge::Options& options) {
  return store::terms_of(judge::to_json(options), is_for_gpu(options));
}

store::Subject Record::subject_of(const ToolRequest& request) const {
  const base::Source& source = request.problem.source;
  Json terms = terms_for(request.options);
  if (!keeping_.scope.empty()) terms["scope"] = keeping_.scope;
  return {base::Path(source.name).stem().string(), source.name, std::move(terms), source.text};
}

std::optional<std::int64_t> Record::existing(const ToolRequest& request) const {
  return request.problem.source.text.empty() ? std::nullopt : store_.records().find(subject_of(request));
}

Succession Record::succession(const ToolRequest& request, const judge::Progress& progress) {
  return {store_.records(), open(request), tools_, request, is_for_gpu(request.options), progress};
}

std::optional<store::Tried> Record::find(const ToolRequest& request, KernelNumber kernel) {
  const store::Records& records = store_.records();
  const auto record = existing(request);
  if (record || request.problem.source.text.empty()) {
    if (auto tried = records.load(record, kernel)) return tried;
  }
  // What it came to on another problem says nothing here.
  const auto code = records.code_of(kernel);
  return code ? std::optional(store::Tried{.kernel = kernel, .code = *code}) : std::nullopt;
}

std::optional<KernelNumber> Record::best(const ToolRequest& request) {
  const auto record = existing(request);
  const auto found = record ? store_.records().best(*record) : std::nullopt;
  return found ? std::optional(found->kernel) : std::nullopt;
}

Listing Record::list(const ToolRequest& request) {
  const auto record = existing(request);
  if (!record) return {};
  const store::Records& records = store_.records();
  const auto holder = records.best(*record);
  Listing listing{records.list(*record), holder ? std::optional(holder->kernel) : std::nullopt};
  for (const store::Contest& contest : records.contests(*record))
    listing.contests[contest.challenger] = contest;
  listing.unchallenged = count_unchallenged(records, *record, holder, request.options);
  return listing;
}

base::Result<KernelNumber, Mistake> Record::add(const ToolRequest& request, const Origin& origin) {
  store::Records& records = store_.records();
  store::Tried tried{records.number_of(request.kernel.text),
                     origin.parent,
                     keeping_.run,
                     keeping_.author,
                     base::utc_timestamp(),
                     origin.note};
  if (request.problem.source.text.empty()) return tried.kernel;
  const std::int64_t record = open(request);
  if (!tried.parent && !origin.file.empty()) tried.parent = records.held_by(record, origin.file);
  if (tried.parent == tried.kernel) tried.parent.reset();
  records.enter(record, tried);
  if (!origin.file.empty()) records.note_file(record, origin.file, tried.kernel);
  return tried.kernel;
}

Record::Kept Record::keep(const ToolRequest& request, KernelNumber kernel, const Origin& origin,
                          const ToolResult& result) {
  Kept kept{kernel};
  if (request.problem.source.text.empty()) return kept;
  Succession rules = succession(request, {});
  for (const MadeVariant& variant : result.variants) {
    ToolRequest made = request;
    made.kernel.text = variant.code;
    const bool is_new = !store_.records().load(open(request), number_of(variant.code));
    const std::string note = variant.label + (origin.note.empty() ? "" : ": " + origin.note);
    const bool is_the_tuned_one = variant.code == request.kernel.text;
    const KernelNumber number = *add(made, {kernel, is_new ? note : is_the_tuned_one ? variant.label : ""});
    kept.variants.push_back(store::kernel_id(number));
    const bool counts = rules.judged(number, judge::evaluation_from_json(variant.evaluation));
    if (variant.code == result.made_kernel) {
      kept.kernel = number;
      kept.known_wrong = !counts;
    } else if (is_new) {  // The winner has held it off already.
      store_.records().change(open(request), number, [](store::Tried& tried) { tried.contender = false; });
    }
  }
  if (result.variants.empty() && result.has_verdict())
    kept.known_wrong = !rules.judged(kernel, *result.evaluation);
  if (holds_a_profile(request, result)) keep_profile(request, kernel, result);
  if (!keeping_.contests || result.interrupted) rules.fill_vacancy(kept.kernel);
  return kept;
}

void Record::keep_profile(const ToolRequest& request, KernelNumber kernel, const ToolResult& profile) {
  store_.records().change(open(request), kernel, [&](store::Tried& tried) {
    tried.profile = profile.result;
    tried.profile_text = profile.text;
  });
}

std::optional<Standing> Record::contest(const ToolRequest& request, KernelNumber kernel,
                                        const judge::Progress& progress) {
  if (!keeping_.contests) return std::nullopt;
  return succession(request, progress).challenge(kernel, kOverdueContestsInACall);
}

void Record::take(const ToolRequest& request, KernelNumber kernel, const Origin& origin, Answer& answer,
                  const judge::Progress& progress) {
  const Kept kept = keep(request, kernel, origin, answer);
  answer.kernel_id = store::kernel_id(kept.kernel);
  add_ids(answer, kept.variants);
  if (!answer.made_kernel.empty()) answer.add_notice("The winning variant is " + answer.kernel_id + ".");
  if (kept.known_wrong) answer.add_notice(answer.kernel_id + kKnownWrong);
  std::optional<Standing> standing;
  if (answer.has_verdict() && answer.evaluation->timing && !kept.known_wrong && !answer.interrupted)
    standing = contest(request, kept.kernel, progress);
  if (standing) answer.add_notice(render(*standing, answer.kernel_id, true));
  if (const auto holder = best(request)) {
    answer.best_id = store::kernel_id(*holder);
    if (standing && holder != standing->best_after(kept.kernel))
      answer.add_notice("Another kernel has won its contest since: the best is " + answer.best_id + ".");
  }
  if (answer.interrupted && !answer.made_kernel.empty() && !answer.best_id.empty() &&
      answer.best_id != answer.kernel_id)
    answer.add_notice(answer.kernel_id + kContestIsDue);
  if (const std::string trouble = store_.connection().trouble(); !trouble.empty())
    answer.add_notice("Kernels are kept only until this process ends, since the store cannot be written: " +
                      trouble);
}

void Record::settle(const ToolRequest& request, std::size_t most, const judge::Progress& progress) {
  succession(request, progress).settle(most);
}

void Record::catch_up(const ToolRequest& request, const judge::Progress& progress) {
  const store::Records& records = store_.records();
  const auto record = existing(request);
  if (record && count_unchallenged(records, *record, records.best(*record), request.options) > 0)
    settle(request, kOverdueContestsInACall, progress);
}

void Record::fetched_into(const ToolRequest& request, KernelNumber kernel, const base::Path& file) {
  if (const auto record = existing(request))
    store_.records().note_file(*record, std::filesystem::absolute(file).lexically_normal(), kernel);
}

}  // namespace winnow::service
