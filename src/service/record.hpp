// The store's record of every kernel that was tried on a problem, as the fronts use it.
#pragma once

#include "service/shelf.hpp"
#include "service/succession.hpp"
#include "store/store.hpp"

namespace winnow::service {

struct Keeping {
  std::string author;
  std::optional<std::int64_t> run;
  // Whether a right kernel meets the best at once. Otherwise it waits until somebody settles the record.
  bool contests = true;
  std::string scope;  // If not empty, the record is apart from the problem's common one.
};

// Under which kernels share a record.
Json terms_for(const judge::Options& options);

// Its ids are the store's, so they hold for every front and outlive the process.
class Record final : public Shelf {
 public:
  Record(store::Store& store, Tools& tools, Keeping keeping)
      : store_(store), tools_(tools), keeping_(std::move(keeping)) {}

  std::optional<store::Tried> find(const ToolRequest& request, KernelNumber kernel) override;
  std::optional<KernelNumber> best(const ToolRequest& request) override;
  Listing list(const ToolRequest& request) override;
  base::Result<KernelNumber, Mistake> add(const ToolRequest& request, const Origin& origin) override;
  void take(const ToolRequest& request, KernelNumber kernel, const Origin& origin, Answer& answer,
            const judge::Progress& progress) override;

  // The two halves of take(), for a caller that has ids of its own.
  struct Kept {
    KernelNumber kernel = 0;  // The one that the result's evaluation is of.
    bool known_wrong = false;
    std::vector<std::string> variants;  // Their ids, in the order of the result.
  };
  Kept keep(const ToolRequest& request, KernelNumber kernel, const Origin& origin, const ToolResult& result);
  std::optional<Standing> contest(const ToolRequest& request, KernelNumber kernel,
                                  const judge::Progress& progress);

  void keep_profile(const ToolRequest& request, KernelNumber kernel, const ToolResult& profile);
  // Holds up to `most` of the contests that are still due.
  void settle(const ToolRequest& request, std::size_t most, const judge::Progress& progress);
  // Before `best` is used: an interrupted command may have left a faster kernel waiting.
  void catch_up(const ToolRequest& request, const judge::Progress& progress);
  // Makes the kernel the parent of what that file holds next.
  void fetched_into(const ToolRequest& request, KernelNumber kernel, const base::Path& file);
  KernelNumber number_of(const std::string& code) { return store_.records().number_of(code); }
  bool knows(const std::string& code) const { return store_.records().knows(code); }
  std::int64_t open(const ToolRequest& request) { return store_.records().open(subject_of(request)); }
  store::Subject subject_of(const ToolRequest& request) const;

 private:
  std::optional<std::int64_t> existing(const ToolRequest& request) const;
  Succession succession(const ToolRequest& request, const judge::Progress& progress);

  store::Store& store_;
  Tools& tools_;
  const Keeping keeping_;
};

inline constexpr const char* kContestIsDue =
    " has not met the best yet, since this was interrupted. `winnow kernels --settle` holds that contest; so "
    "does judging another kernel, or using `best`.";
inline constexpr const char* kKnownWrong =
    " was wrong on other draws before, so it does not count as verified.";

}  // namespace winnow::service
