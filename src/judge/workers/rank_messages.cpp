#include "judge/workers/rank_messages.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace winnow::judge {
namespace {

constexpr const char* kByRank = "by_rank";

void append_lists(Json& merged, const Json& more, std::initializer_list<const char*> keys) {
  for (const char* key : keys) {
    if (!merged.contains(key) || merged[key].is_null()) continue;
    if (more.at(key).is_null()) merged[key] = nullptr;
    for (const Json& item : more.at(key)) merged[key].push_back(item);
  }
}

// Of two truth values, true is the larger.
void keep_largest(Json& merged, const Json& more, std::initializer_list<const char*> keys) {
  for (const char* key : keys) {
    if (merged.contains(key) && merged[key] < more.at(key)) merged[key] = more.at(key);
  }
}

void mark_with_rank(Json& body, std::size_t rank) {
  for (const char* key : {"outputs", "targets"}) {
    if (!body.contains(key)) continue;
    for (Json& tensor : body[key]) {
      tensor["name"] = fmt::format("{} on rank {}", tensor.at("name").get<std::string>(), rank);
      tensor["rank"] = rank;
    }
  }
}

void merge_body(Json& merged, const Json& more, std::size_t rank) {
  append_lists(merged, more,
               {"outputs", "targets", "tallies", "modified", "overruns", "changed_buffers", "carried",
                "files", "activities"});
  keep_largest(merged, more,
               {"late", "random", "bytes", "exchange_bytes", "held_bytes", "peak_bytes", "seconds",
                "float64_seconds"});
  for (const char* key : {"structure", "layouts"}) {
    if (merged.contains(key)) {
      merged[key] = fmt::format("{}; on rank {}, {}", merged[key].get<std::string>(), rank,
                                more.at(key).get<std::string>());
    }
  }
}

// A call is over when its slowest rank is done.
void merge_measured(Json& merged, const Json& more) {
  append_lists(merged, more, {"activities"});
  keep_largest(
      merged, more,
      {"span_us", "kernel_us", "host_us", "activity_count", "other_streams", "unjoined", "unordered"});
}

// It says where tensors lie in one rank's exchange, and goes on to the same rank of another team.
bool describes_an_exchange(const Json& body) { return body.contains("storages") || body.contains("weights"); }

}  // namespace

worker::Reply merge_answers(std::vector<worker::Reply> answers) {
  if (answers.size() == 1) return std::move(answers.front());
  if (describes_an_exchange(answers.at(0).body)) {
    Json each = Json::array();
    for (worker::Reply& answer : answers) each.push_back(std::move(answer.body));
    return {{{kByRank, std::move(each)}}};
  }
  worker::Reply merged = std::move(answers.front());
  mark_with_rank(merged.body, 0);
  for (std::size_t rank = 1; rank < answers.size(); ++rank) {
    worker::Reply& more = answers[rank];
    mark_with_rank(more.body, rank);
    merge_body(merged.body, more.body, rank);
    merge_measured(merged.measured, more.measured);
    std::move(more.descriptors.begin(), more.descriptors.end(), std::back_inserter(merged.descriptors));
  }
  return merged;
}

Json request_for_rank(Json request, std::size_t rank) {
  for (Json& value : request) {
    if (value.contains(kByRank)) value = Json(value[kByRank].at(rank));
  }
  if (!request.contains("allowances")) return request;
  Json own = Json::array();
  for (std::size_t i = 0; i < request["allowances"].size(); ++i) {
    if (request.at("target_ranks").at(i) == rank) own.push_back(request["allowances"][i]);
  }
  request["allowances"] = std::move(own);
  return request;
}

}  // namespace winnow::judge
