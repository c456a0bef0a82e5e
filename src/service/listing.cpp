#include "service/listing.hpp"

#include <fmt/core.h>

#include <set>

#include "base/json_fields.hpp"
#include "base/text.hpp"
#include "service/kernels.hpp"

namespace winnow::service {
namespace {

constexpr int kUsualLimit = 500;
constexpr std::size_t kListedNoteBytes = 240;

Json id_or_null(std::optional<KernelNumber> kernel) {
  return kernel ? Json(store::kernel_id(*kernel)) : Json();
}
Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

// A listing is read by a model, so it has no digits that mean nothing.
Json rounded(std::optional<double> value) {
  return value ? Json::parse(fmt::format("{:.4g}", *value)) : Json();
}

Json row_json(const store::Tried& tried, const std::string& note, bool hide_speedup) {
  Json row{{"id", store::kernel_id(tried.kernel)},
           {"parent", id_or_null(tried.parent)},
           {"verdict", text_or_null(tried.verdict)},
           {"time_us", rounded(tried.time_us)},
           {"note", note}};
  if (tried.speedup && !hide_speedup) {
    row.update({{"speedup", rounded(tried.speedup)},
                {"loop_speedup", rounded(tried.loop_speedup)},
                {"baseline", tried.baseline}});
  }
  if (!tried.fault.empty()) row["fault"] = tried.fault;
  if (tried.promoted) row["was_best"] = true;
  return row;
}

std::string figures_of(const store::Tried& tried, bool hide_speedup) {
  if (!tried.time_us) return tried.verdict.empty() ? "not judged" : tried.verdict;
  std::string text = base::format_microseconds(*tried.time_us);
  if (tried.speedup && !hide_speedup) {
    text += fmt::format(", {:.2f}x", *tried.speedup);
    if (tried.loop_speedup && tried.loop_speedup != tried.speedup)
      text += fmt::format(" ({:.2f}x in a loop)", *tried.loop_speedup);
    text += " against " + tried.baseline;
  }
  return text;
}

// Speedups against a baseline that was timed anew for each would put the kernels in a false order.
std::string row_text(const store::Tried& tried, const store::Contest* contest) {
  std::string text =
      fmt::format("{}{:<5} {:<10} {}", tried.promoted ? '*' : ' ', store::kernel_id(tried.kernel),
                  tried.parent ? "from " + store::kernel_id(*tried.parent) : "", figures_of(tried, true));
  if (contest != nullptr) {
    text += fmt::format(", {:.2f}x against {}: {}", contest->speedup.value_or(1),
                        store::kernel_id(contest->holder), contest->outcome);
  }
  if (!tried.note.empty())
    text += "  \"" + base::one_line(base::replace_all(tried.note, "\n", "; "), kListedNoteBytes) + '"';
  if (!tried.fault.empty()) text += "  " + tried.fault;
  return text + '\n';
}

std::string headline_of(const Listing& listing, bool hide_speedup) {
  const std::size_t count = listing.kernels.size();
  if (count == 0) return "No kernel has been tried on this problem with these options.\n";
  std::string text = fmt::format("{} kernel{} tried, {} right. ", count, count == 1 ? "" : "s",
                                 std::ranges::count(listing.kernels, "correct", &store::Tried::verdict));
  const auto best = std::ranges::find(listing.kernels, listing.best.value_or(0), &store::Tried::kernel);
  if (best == listing.kernels.end()) return text + "There is no best yet.\n";
  text += fmt::format("The best is {}: {}", store::kernel_id(best->kernel), figures_of(*best, hide_speedup));
  return text + (best->sol ? fmt::format("; {:.0f}% of the speed of light for all of the reference's work.\n",
                                         100 * *best->sol)
                           : ".\n");
}

std::set<KernelNumber> fastest_of(const std::vector<store::Tried>& kernels) {
  constexpr std::size_t kFastestListed = 3;
  std::multimap<double, KernelNumber> by_time;
  for (const store::Tried& tried : kernels) {
    if (tried.time_us && tried.verdict == "correct") by_time.emplace(*tried.time_us, tried.kernel);
  }
  std::set<KernelNumber> fastest;
  for (const auto& [time, kernel] : by_time) {
    if (fastest.size() < kFastestListed) fastest.insert(kernel);
  }
  return fastest;
}

void note_unchallenged(ToolResult& result, const Listing& listing) {
  if (listing.unchallenged == 0) return;
  result.add_notice(
      fmt::format("Kernels that may be faster than the best, and have not met it yet: {}. They do as further "
                  "kernels are judged, or at once with `winnow kernels --settle`.",
                  listing.unchallenged));
}

}  // namespace

base::Result<store::Tried, Mistake> find_kernel(Shelf& shelf, const ToolRequest& request,
                                                const std::string& id) {
  const auto number = id == kBestKernel ? shelf.best(request) : store::kernel_number(id);
  if (auto found = number ? shelf.find(request, *number) : std::nullopt) return std::move(*found);
  const std::vector<store::Tried> kernels = shelf.list(request).kernels;
  if (kernels.empty() && request.problem.source.text.empty())
    return Mistake{id == kBestKernel ? "'best' needs a problem"
                                     : fmt::format("there is no kernel '{}'", base::shorten(id, 80))};
  return Mistake{fmt::format("there is no kernel '{}'; {}", base::shorten(id, 80),
                             kernels.empty() ? "none has been tried here"
                                             : "the latest is " + store::kernel_id(kernels.back().kernel))};
}

ToolResult list_kernels(Shelf& shelf, const ToolRequest& request) {
  const Listing listing = shelf.list(request);
  const std::size_t total = listing.kernels.size();
  const std::size_t first_shown =
      total - std::min<std::size_t>(total, request.arguments.value("limit", kUsualLimit));
  ToolResult result{.text = headline_of(listing, request.hide_speedup)};
  Json rows = Json::array();
  const std::set<KernelNumber> fastest = fastest_of(listing.kernels);
  for (std::size_t i = 0; i < total; ++i) {
    const store::Tried& tried = listing.kernels[i];
    if (i < first_shown && !tried.promoted && tried.kernel != listing.best && !fastest.contains(tried.kernel))
      continue;
    rows.push_back(row_json(tried, base::shorten(tried.note, kListedNoteBytes), request.hide_speedup));
    const auto met = listing.contests.find(tried.kernel);
    const store::Contest* contest =
        met != listing.contests.end() && met->second.speedup ? &met->second : nullptr;
    if (contest != nullptr) {
      rows.back()["contest"] = {{"against", store::kernel_id(contest->holder)},
                                {"outcome", contest->outcome},
                                {"speedup", rounded(contest->speedup)}};
    }
    result.text += row_text(tried, contest);
  }
  if (std::ranges::any_of(listing.kernels, [](auto& tried) { return tried.promoted.has_value(); }))
    result.text += "* has been the best\n";
  if (rows.size() < total)
    result.add_notice(fmt::format("{} earlier kernels are left out.", total - rows.size()));
  note_unchallenged(result, listing);
  result.result = {{"kernels", rows},
                   {"best", id_or_null(listing.best)},
                   {"total", total},
                   {"unchallenged", listing.unchallenged}};
  return result;
}

ToolResult get_kernel(Shelf& shelf, const ToolRequest& request) {
  const auto found = find_kernel(shelf, request, request.arguments.at("kernel_id"));
  if (!found) return {ToolStatus::BadCall, found.error().message};
  const store::Tried& tried = *found;
  Json json = row_json(tried, tried.note, request.hide_speedup);
  json.update({{"kernel_id", json["id"]},
               {"kernel_code", tried.code},
               {"author", text_or_null(tried.author)},
               {"added", text_or_null(tried.added)},
               {"run", base::or_null(tried.run)},
               {"timing", tried.evaluation.is_object() ? tried.evaluation.value("timing", Json()) : Json()},
               {"result", tried.evaluation},
               {"profile", tried.profile}});
  std::string text =
      store::kernel_id(tried.kernel) + (tried.parent ? ", from " + store::kernel_id(*tried.parent) : "");
  text += (tried.author.empty() ? "" : ", by " + tried.author) +
          (tried.note.empty() ? "" : ": " + tried.note) + "\n";
  const auto evaluation = stored_evaluation(tried.evaluation);
  text += evaluation ? judge::render(*evaluation, {.speedup = !request.hide_speedup}) : "not judged\n";
  if (!request.hide_speedup) text += tried.profile_text;
  ToolResult result{ToolStatus::Ok, text + "```python\n" + std::string(base::trim(tried.code)) + "\n```\n",
                    json};
  if (request.arguments.at("kernel_id") == kBestKernel) note_unchallenged(result, shelf.list(request));
  return result;
}

}  // namespace winnow::service
