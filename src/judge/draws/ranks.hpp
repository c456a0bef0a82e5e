// Makes several ranks look like one worker that has all their outputs, one after the other. So the stages of
// the judge, and every decision about what to run next, are the same for any number of ranks.
//
// A reply's merging() puts each of its fields under one of the rules here. One that leaves a field out does
// not compile.
#pragma once

#include <algorithm>
#include <string>
#include <tuple>
#include <vector>

namespace winnow::judge {

inline std::string on_rank(int rank) { return " on rank " + std::to_string(rank); }

// In a request, each rank gets its own. As a reply, all are kept.
template <typename T>
struct PerRank {
  std::vector<T> each = std::vector<T>(1);
  T& json_value() { return each.front(); }
  auto merging();
  static constexpr int kFieldCount = 1;
};

template <typename Rule, typename... Fields>
struct Merging {
  Rule rule;
  std::tuple<Fields&...> fields;
  static constexpr int kCount = sizeof...(Fields);
};

template <typename Rule, typename... Fields>
Merging<Rule, Fields...> merged_by(Rule rule, Fields&... fields) {
  return {rule, std::tie(fields...)};
}

// The first rank speaks for all.
auto alike(auto&... fields) {
  return merged_by([](auto& /*all*/, auto& /*more*/, int /*rank*/) {}, fields...);
}

// Of two truth values, true is the larger.
auto largest(auto&... fields) {
  return merged_by([](auto& all, auto& more, int /*rank*/) { all = std::max(all, more); }, fields...);
}

auto each_largest(auto&... lists) {
  const auto keep = [](auto& all, auto& more, int /*rank*/) {
    all.resize(std::min(all.size(), more.size()));
    for (std::size_t i = 0; i < all.size(); ++i) all[i] = std::max(all[i], more[i]);
  };
  return merged_by(keep, lists...);
}

template <typename Reply>
void merge_rank(Reply& all, Reply& more, int rank);

// Lists of replies, item by item.
auto each_merged(auto&... lists) {
  const auto merge = [](auto& all, auto& more, int rank) {
    all.resize(std::min(all.size(), more.size()));
    for (std::size_t i = 0; i < all.size(); ++i) merge_rank(all[i], more[i], rank);
  };
  return merged_by(merge, lists...);
}

auto appended(auto&... fields) {
  const auto append = [](auto& all, auto& more, int /*rank*/) {
    std::ranges::move(more, std::back_inserter(all));
  };
  return merged_by(append, fields...);
}

// Texts that are compared as a whole.
auto by_rank(auto&... fields) {
  return merged_by([](auto& all, auto& more, int rank) { all += ";" + on_rank(rank) + ", " + more; },
                   fields...);
}

template <typename T>
auto PerRank<T>::merging() {
  return std::tuple{appended(each)};
}

void pairwise(auto&& lefts, auto&& rights, const auto& visit) {
  std::apply([&](auto&... left) { std::apply([&](auto&... right) { (visit(left, right), ...); }, rights); },
             lefts);
}

template <typename Reply>
void merge_rank(Reply& all, Reply& more, int rank) {
  const auto count = []<typename... Rules>(std::tuple<Rules...>*) { return (0 + ... + Rules::kCount); };
  constexpr int kMerged = count(static_cast<decltype(all.merging())*>(nullptr));
  if constexpr (requires { Reply::kNativeFieldCount; }) {
    static_assert(kMerged == Reply::kFieldCount + Reply::kNativeFieldCount,
                  "merging() must name every field");
  } else {
    static_assert(kMerged == Reply::kFieldCount, "merging() must name every field");
  }
  pairwise(all.merging(), more.merging(), [&](auto& ours, auto& theirs) {
    pairwise(ours.fields, theirs.fields, [&](auto& field, auto& other) { ours.rule(field, other, rank); });
  });
}

}  // namespace winnow::judge
