// Divides the graph operators among threads.
#include <atomic>
#include <numeric>

#include "ops/backends.hpp"
#include "ops/cpu/row_max.hpp"
#include "ops/cpu/tasks.hpp"

namespace winnow::ops::cpu {
namespace {

using std::int64_t;

// Threads that write to the same cache line slow each other down.
constexpr int64_t kSharedLineBytes = 64;
// Columns whose gradients one thread sums at a time.
constexpr int64_t kSlab = 8;

// The first position in `span` that is bad, or else span.end. `any_bad` answers for a whole span at once.
template <typename AnyBad>
int64_t first_bad(int threads, Span span, const AnyBad& any_bad) {
  const int64_t count = span.end - span.begin;
  const int64_t tasks = task_count(threads, count);
  std::atomic<bool> found = false;
  run_tasks(threads, tasks, [&](int64_t task) {
    if (any_bad(
            {span.begin + share_start(count, task, tasks), span.begin + share_start(count, task + 1, tasks)}))
      found = true;
  });
  if (!found) return span.end;
  while (span.end - span.begin > 1) {
    const int64_t middle = std::midpoint(span.begin, span.end);
    (any_bad({span.begin, middle}) ? span.end : span.begin) = middle;
  }
  return span.begin;
}

// The next two gather sign bits. With no branch and no comparison, any instruction set can vectorise them.

// Whether an entry in `span` is negative or above `most`.
template <typename Index>
bool any_outside(const Index* entries, Span span, int64_t most) {
  using Bits = std::make_unsigned_t<Index>;
  const auto limit = static_cast<Bits>(std::min<int64_t>(most, std::numeric_limits<Index>::max()));
  Bits signs = 0;
#pragma omp simd reduction(| : signs)
  for (int64_t at = span.begin; at < span.end; ++at) {
    const auto entry = static_cast<Bits>(entries[at]);
    signs |= entry | (limit - entry);
  }
  return static_cast<Index>(signs) < 0;
}

// Whether an entry in `span` is less than the one before it, if neither is negative.
template <typename Index>
bool any_falls(const Index* entries, Span span) {
  using Bits = std::make_unsigned_t<Index>;
  Bits signs = 0;
#pragma omp simd reduction(| : signs)
  for (int64_t at = std::max<int64_t>(span.begin, 1); at < span.end; ++at)
    signs |= static_cast<Bits>(entries[at]) - static_cast<Bits>(entries[at - 1]);
  return static_cast<Index>(signs) < 0;
}

template <typename Visit>
bool visit_entries(const Indices& indices, const Visit& visit) {
  return indices.is_64_bit ? visit(static_cast<const int64_t*>(indices.data))
                           : visit(static_cast<const std::int32_t*>(indices.data));
}

struct Cut {
  int64_t row;
  int64_t column;
};

// The output in reading order, cut into shares of equal work. A row costs its edges and its own store. A cut
// inside a hub gives each side some of its columns, so nothing has to be merged.
class Shares {
 public:
  Shares(const Graph& graph, const Features& features)
      : graph_(graph), width_(features.width), line_(kSharedLineBytes / size_of(features.dtype)) {}

  int64_t work() const { return std::max<int64_t>(work_before(row_count(graph_)) - work_before(0), 1); }

  Cut cut(int64_t task, int64_t tasks) const {
    if (task == 0 || task == tasks) return {task == 0 ? 0 : row_count(graph_), 0};
    const int64_t target = work_before(0) + share_start(work(), task, tasks);
    int64_t row = 0;
    for (int64_t beyond = row_count(graph_); beyond - row > 1;) {
      const int64_t middle = row + (beyond - row) / 2;
      (work_before(middle) <= target ? row : beyond) = middle;
    }
    const int64_t row_work = work_before(row + 1) - work_before(row);
    if (row_work <= work() / tasks) return {row, 0};
    const double fraction = static_cast<double>(target - work_before(row)) / static_cast<double>(row_work);
    return {row, static_cast<int64_t>(std::clamp(fraction, 0.0, 1.0) * width_) / line_ * line_};
  }

 private:
  int64_t work_before(int64_t row) const {
    return row + std::clamp<int64_t>(index_at(graph_.row_ptr, row), 0, graph_.col_idx.count);
  }

  Graph graph_;
  int64_t width_;
  int64_t line_;
};

int64_t backward_tasks(const Place& place, const Gradients& gradients) {
  const int64_t by_size =
      task_count(place.threads, (gradients.rows + gradients.sources) * gradients.width * 8);
  return std::min({by_size, divide_up(gradients.width, kSlab), int64_t{std::max(place.threads, 1)}});
}

// Sums in the order of the rows, whatever the number of threads.
void sum_slab(const Indices& col_idx, const Gradients& gradients, int64_t first, double* sums) {
  const int64_t width = std::min(kSlab, gradients.width - first);
  std::fill_n(sums, gradients.sources * width, 0.0);
  for (int64_t row = 0; row < gradients.rows; ++row) {
    // The CPU's own prefetcher does not follow a stride this long from one page to the next.
    const int64_t ahead = std::min(row + 8, gradients.rows - 1) * gradients.width + first;
    __builtin_prefetch(gradients.argmax + ahead);
    __builtin_prefetch(static_cast<const char*>(gradients.of_values) + ahead * size_of(gradients.dtype));
    for (int64_t column = 0; column < width; ++column) {
      const int64_t at = row * gradients.width + first + column;
      const int64_t source = source_of(col_idx, gradients.argmax[at], gradients.sources);
      if (source >= 0) sums[source * width + column] += load_number(gradients.of_values, gradients.dtype, at);
    }
  }
  for (int64_t source = 0; source < gradients.sources; ++source) {
    for (int64_t column = 0; column < width; ++column) {
      store_number(gradients.of_features, gradients.dtype, source * gradients.width + first + column,
                   sums[source * width + column]);
    }
  }
}

}  // namespace

std::optional<Fault> find_fault(const Place& place, const Graph& graph) {
  const int64_t offset = first_bad(place.threads, {0, graph.row_ptr.count}, [&](Span span) {
    return visit_entries(graph.row_ptr, [&](const auto* offsets) {
      return any_outside(offsets, span, graph.col_idx.count) || any_falls(offsets, span);
    });
  });
  if (offset < graph.row_ptr.count) return Fault{true, offset, index_at(graph.row_ptr, offset)};
  const Span edges = edges_in_use(graph);
  const int64_t edge = first_bad(place.threads, edges, [&](Span span) {
    return visit_entries(graph.col_idx,
                         [&](const auto* sources) { return any_outside(sources, span, graph.sources - 1); });
  });
  if (edge < edges.end) return Fault{false, edge, index_at(graph.col_idx, edge)};
  return std::nullopt;
}

void csr_max(const Place& place, const Graph& graph, const Features& features, const Maxima& out) {
  const Shares shares(graph, features);
  const int64_t width = features.width;
  const int64_t row_bytes = std::max(width * size_of(features.dtype), kSharedLineBytes);
  const int64_t tasks = task_count(place.threads, shares.work() * row_bytes);
  run_tasks(place.threads, tasks, [&](int64_t task) {
    const auto reduce = [&](Span rows, Span columns) { row_max(graph, features, out, rows, columns); };
    Cut from = shares.cut(task, tasks);
    const Cut to = shares.cut(task + 1, tasks);
    if (from.column > 0 && from.row < to.row) {
      reduce({from.row, from.row + 1}, {from.column, width});
      from = {from.row + 1, 0};
    }
    if (from.row < to.row) reduce({from.row, to.row}, {0, width});
    if (from.column < to.column) reduce({to.row, to.row + 1}, {from.column, to.column});
  });
}

std::size_t backward_workspace_bytes(const Place& place, const Gradients& gradients) {
  return backward_tasks(place, gradients) * gradients.sources * std::min(kSlab, gradients.width) *
         sizeof(double);
}

void csr_max_backward(const Place& place, const Indices& col_idx, const Gradients& gradients,
                      void* workspace) {
  const int64_t tasks = backward_tasks(place, gradients);
  const int64_t slabs = divide_up(gradients.width, kSlab);
  run_tasks(place.threads, tasks, [&](int64_t task) {
    double* sums = static_cast<double*>(workspace) + task * gradients.sources * kSlab;
    for (int64_t slab = share_start(slabs, task, tasks); slab < share_start(slabs, task + 1, tasks); ++slab) {
      sum_slab(col_idx, gradients, slab * kSlab, sums);
    }
  });
}

}  // namespace winnow::ops::cpu
