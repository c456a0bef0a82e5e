// Numbers are compared as integers of the same size. That serves all four types with one kernel, needs no
// conversion of the 16-bit ones, and treats NaN alike on every instruction set. Only float32 and float64 rows
// without NaN take a shortcut.
#include "ops/cpu/row_max.hpp"

#include <algorithm>
#include <array>

// Each instruction set costs compile time, and these add nothing here.
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_AVX3_DL)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/row_max.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace winnow::ops::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using std::int64_t;

constexpr int kBatch = 4;          // Edges for each pass over the running maxima.
constexpr int kPanelBytes = 2048;  // Of a row at a time, so that the running maxima stay in L1.
constexpr int kStripVectors = 8;   // Running maxima that any instruction set has registers for.
constexpr int kRunEdges = 32;      // For each pass over the strips, which then find the rows' pages at hand.
constexpr int kMaxVectorBytes = 64;
constexpr int kLineBytes = 64;
constexpr int kPrefetchEdges = 8;
// Smaller features stay in cache, where prefetching only costs instructions.
constexpr int64_t kPrefetchAboveBytes = 1 << 20;
// A position within this many edges fits a 16-bit lane.
constexpr int64_t kStretch = 1 << 14;

// Up to kPanelBytes of columns, and at least one vector. The last vector overlaps the one before it.
template <typename D>
class Panel {
  using Bits = hn::TFromD<D>;
  using Vector = hn::Vec<D>;
  using Batch = std::array<const Bits*, kBatch>;
  static constexpr Bits kMagnitude = std::numeric_limits<Bits>::max();
  static constexpr Bits kLowest = std::numeric_limits<Bits>::min();

 public:
  Panel(const Graph& graph, const Features& features, const Maxima& out, Span columns)
      : graph_(graph),
        features_(static_cast<const Bits*>(features.data) + columns.begin),
        stride_(features.row_stride),
        values_(static_cast<Bits*>(out.values) + columns.begin),
        argmax_(out.argmax != nullptr ? out.argmax + columns.begin : nullptr),
        out_stride_(features.width),
        width_(columns.end - columns.begin),
        infinity_(static_cast<Bits>(bits_of(INFINITY, features.dtype))),
        empty_(static_cast<Bits>(bits_of(out.empty_value, features.dtype))),
        prefetches_(graph.sources * width_ * int64_t{sizeof(Bits)} > kPrefetchAboveBytes) {}

  void reduce(Span rows) {
    if constexpr (sizeof(Bits) > 2) {
      if (argmax_ == nullptr) return reduce_floats(rows);
    }
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      const Span edges = edges_of(graph_, row);
      Bits* values = values_ + row * out_stride_;
      int64_t* argmax = argmax_ != nullptr ? argmax_ + row * out_stride_ : nullptr;
      if (edges.begin == edges.end) {
        fill_empty(values, argmax);
      } else if (argmax != nullptr) {
        find_winners(edges, values, argmax);
      } else {
        find_maxima(edges, values);
      }
    }
  }

 private:
  HWY_INLINE const Bits* source_row(int64_t edge) const {
    const auto source = static_cast<std::uint64_t>(index_at(graph_.col_idx, edge));
    return features_ + std::min<std::uint64_t>(source, graph_.sources - 1) * stride_;
  }

  // A short batch repeats its last edge, which changes no maximum.
  HWY_INLINE Batch batch_at(int64_t first, int64_t end) const {
    if (prefetches_) {
      const int64_t stop = std::min(std::min(first + kBatch, end) + kPrefetchEdges, graph_.col_idx.count);
      for (int64_t edge = first + kPrefetchEdges; edge < stop; ++edge) {
        const Bits* ahead = source_row(edge);
        for (int64_t at = 0; at < width_; at += kLineBytes / sizeof(Bits)) __builtin_prefetch(ahead + at);
        __builtin_prefetch(ahead + width_ - 1);
      }
    }
    return {source_row(first), source_row(std::min(first + 1, end - 1)),
            source_row(std::min(first + 2, end - 1)), source_row(std::min(first + 3, end - 1))};
  }

  void fill_empty(Bits* values, int64_t* argmax) const {
    const D d;
    const int64_t lanes = hn::Lanes(d);
    const int64_t width = width_;
    const Vector empty = hn::Set(d, empty_);
    for (int64_t at = 0; at < width; at += lanes) hn::StoreU(empty, d, values + std::min(at, width - lanes));
    if (argmax != nullptr) std::fill_n(argmax, width, -1);
  }

  // Makes negative numbers count downwards. It is its own inverse.
  static HWY_INLINE Vector mirror(Vector bits) {
    return hn::Xor(bits, hn::And(hn::BroadcastSignBit(bits), hn::Set(D{}, kMagnitude)));
  }

  // A key under which the two zeros tie, and so do all NaNs.
  static HWY_INLINE Vector tying_key(const Bits* numbers, Vector infinity) {
    const D d;
    const Vector bits = hn::LoadU(d, numbers);
    const Vector magnitude = hn::And(bits, hn::Set(d, kMagnitude));
    const Vector sign = hn::BroadcastSignBit(bits);
    return hn::IfThenElse(hn::Gt(magnitude, infinity), hn::Set(d, kMagnitude),
                          hn::Sub(hn::Xor(magnitude, sign), sign));
  }

  // Mirrored, the negative NaNs are the lowest integers. Subtracting their number wraps them round to the
  // top.
  void find_maxima(Span edges, Bits* values) {
    const D d;
    const int64_t lanes = hn::Lanes(d);
    const int64_t width = width_;
    const Vector nans = hn::Set(d, static_cast<Bits>(kMagnitude - infinity_));
    for (int64_t edge = edges.begin; edge < edges.end; edge += kBatch) {
      const Batch batch = batch_at(edge, edges.end);
      const bool is_first = edge == edges.begin;
      const bool is_last = edge + kBatch >= edges.end;
      for (int64_t slot = 0; slot < width; slot += lanes) {
        const int64_t at = std::min(slot, width - lanes);
        const auto key = [&](int i) HWY_ATTR { return hn::Sub(mirror(hn::LoadU(d, batch[i] + at)), nans); };
        Vector best = hn::Max(hn::Max(key(0), key(1)), hn::Max(key(2), key(3)));
        if (!is_first) best = hn::Max(best, hn::Load(d, best_ + slot));
        hn::StoreU(is_last ? mirror(hn::Add(best, nans)) : best, d, is_last ? values + at : best_ + slot);
      }
    }
  }

  // Cuts the panel into equal strips, with the fewest vectors in each that need no further strip.
  template <int kVectors = kStripVectors>
  void reduce_floats(Span rows) {
    const int64_t vectors = divide_up(width_, hn::Lanes(D{}));
    if constexpr (kVectors > 1) {
      if (divide_up(vectors, divide_up(vectors, kStripVectors)) < kVectors)
        return reduce_floats<kVectors - 1>(rows);
    }
    const int64_t strip = std::min<int64_t>(kVectors * hn::Lanes(D{}), width_);
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      const Span edges = edges_of(graph_, row);
      Bits* values = values_ + row * out_stride_;
      bool without_nan = true;
      int64_t first = edges.begin;
      do {
        const Span run{first, std::min(first + kRunEdges, edges.end)};
        const Bits start = edges.begin == edges.end ? empty_ : static_cast<Bits>(infinity_ | kLowest);
        for (int64_t at = 0; at < width_; at += strip) {
          without_nan &= fold_strip<kVectors>(run, std::min(at, width_ - strip), strip, values,
                                              first == edges.begin ? &start : nullptr);
        }
        first = run.end;
      } while (first < edges.end);
      if (!without_nan) find_maxima(edges, values);
    }
  }

  // The maxima of `strip` columns, held in registers. They begin as `start`, or else as what `values` has.
  // The float maximum may drop a NaN, but a sum does not: false if there may have been one.
  template <int kVectors>
  HWY_INLINE bool fold_strip(Span edges, int64_t column, int64_t strip, Bits* values,
                             const Bits* start) const {
    const D d;
    const hn::Rebind<hwy::MakeFloat<Bits>, D> floats;
    const int64_t lanes = hn::Lanes(d);
    const auto offset = [&](int i) { return i + 1 < kVectors ? i * lanes : strip - lanes; };
    values += column;
    hn::Vec<decltype(floats)> best[kVectors];
#pragma GCC unroll kStripVectors
    for (int i = 0; i < kVectors; ++i)
      best[i] = hn::BitCast(floats, start != nullptr ? hn::Set(d, *start) : hn::LoadU(d, values + offset(i)));
    auto sum = hn::Zero(floats);
    for (int64_t edge = edges.begin; edge < edges.end; ++edge) {
      if (prefetches_ && edge + kPrefetchEdges < graph_.col_idx.count) {
        const Bits* ahead = source_row(edge + kPrefetchEdges) + column;
#pragma GCC unroll kStripVectors
        for (int64_t at = 0; at < kVectors * lanes; at += kLineBytes / sizeof(Bits))
          __builtin_prefetch(ahead + at);
        __builtin_prefetch(ahead + strip - 1);
      }
      const Bits* numbers = source_row(edge) + column;
      auto of_edge = hn::Zero(floats);
#pragma GCC unroll kStripVectors
      for (int i = 0; i < kVectors; ++i) {
        const auto next = hn::BitCast(floats, hn::LoadU(d, numbers + offset(i)));
        best[i] = hn::Max(best[i], next);
        of_edge = i == 0 ? next : hn::Add(of_edge, next);
      }
      sum = hn::Add(sum, of_edge);
    }
#pragma GCC unroll kStripVectors
    for (int i = 0; i < kVectors; ++i) hn::StoreU(hn::BitCast(d, best[i]), d, values + offset(i));
    return hn::AllFalse(floats, hn::IsNaN(sum));
  }

  // Updates best_, and notes in winner_ which edge of the stretch last raised it.
  void scan_stretch(Span edges) {
    const D d;
    const int64_t lanes = hn::Lanes(d);
    const int64_t width = width_;
    const Vector infinity = hn::Set(d, infinity_);
    for (int64_t slot = 0; slot < width; slot += lanes) hn::Store(hn::Set(d, Bits{-1}), d, winner_ + slot);
    for (int64_t edge = edges.begin; edge < edges.end; edge += kBatch) {
      const Batch batch = batch_at(edge, edges.end);
      const Vector first = hn::Set(d, static_cast<Bits>(edge - edges.begin));
      for (int64_t slot = 0; slot < width; slot += lanes) {
        Vector best = hn::Load(d, best_ + slot);
        Vector winner = hn::Load(d, winner_ + slot);
        Vector position = first;
        for (const Bits* numbers : batch) {
          const Vector candidate = tying_key(numbers + std::min(slot, width - lanes), infinity);
          winner = hn::IfThenElse(hn::Gt(candidate, best), position, winner);
          best = hn::Max(best, candidate);
          position = hn::Add(position, hn::Set(d, Bits{1}));
        }
        hn::Store(best, d, best_ + slot);
        hn::Store(winner, d, winner_ + slot);
      }
    }
  }

  void find_winners(Span edges, Bits* values, int64_t* argmax) {
    const D d;
    const int64_t lanes = hn::Lanes(d);
    const int64_t width = width_;
    for (int64_t slot = 0; slot < width; slot += lanes) hn::Store(hn::Set(d, kLowest), d, best_ + slot);
    for (int64_t first = edges.begin; first < edges.end; first += kStretch) {
      scan_stretch({first, std::min(first + kStretch, edges.end)});
      for (int64_t slot = 0; slot < width; slot += lanes) {
        int64_t* winners = argmax + std::min(slot, width - lanes);
        for (int64_t lane = 0; lane < lanes; ++lane) {
          if (winner_[slot + lane] >= 0) winners[lane] = first + winner_[slot + lane];
        }
      }
    }
    // The key has lost the sign of a zero and the payload of a NaN.
    for (int64_t at = 0; at < width; ++at) values[at] = source_row(argmax[at])[at];
  }

  alignas(kMaxVectorBytes) Bits best_[kPanelBytes / sizeof(Bits)];
  alignas(kMaxVectorBytes) Bits winner_[kPanelBytes / sizeof(Bits)];
  Graph graph_;
  const Bits* features_;
  int64_t stride_;
  Bits* values_;
  int64_t* argmax_;
  int64_t out_stride_;
  int64_t width_;
  Bits infinity_;
  Bits empty_;
  bool prefetches_;
};

template <typename Bits>
void reduce_panels(const Graph& graph, const Features& features, const Maxima& out, Span rows, Span columns) {
  using Wide = hn::CappedTag<Bits, kMaxVectorBytes / sizeof(Bits)>;
  using Narrow = hn::CappedTag<Bits, 16 / sizeof(Bits)>;
  constexpr int64_t kPanel = kPanelBytes / sizeof(Bits);
  for (int64_t first = columns.begin; first < columns.end; first += kPanel) {
    const Span panel{first, std::min(first + kPanel, columns.end)};
    const std::size_t width = panel.end - panel.begin;
    // NOLINTNEXTLINE(bugprone-branch-clone): without wide vectors the types are the same.
    if (width >= hn::Lanes(Wide{})) {
      Panel<Wide>(graph, features, out, panel).reduce(rows);
    } else if (width >= hn::Lanes(Narrow{})) {
      Panel<Narrow>(graph, features, out, panel).reduce(rows);
    } else {
      Panel<hn::CappedTag<Bits, 1>>(graph, features, out, panel).reduce(rows);
    }
  }
}

}  // namespace

void reduce_rows(const Graph& graph, const Features& features, const Maxima& out, Span rows, Span columns) {
  switch (size_of(features.dtype)) {
    case 2:
      return reduce_panels<std::int16_t>(graph, features, out, rows, columns);
    case 4:
      return reduce_panels<std::int32_t>(graph, features, out, rows, columns);
    default:
      return reduce_panels<std::int64_t>(graph, features, out, rows, columns);
  }
}

}  // namespace winnow::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace winnow::ops::cpu {

HWY_EXPORT(reduce_rows);

void row_max(const Graph& graph, const Features& features, const Maxima& out, Span rows, Span columns) {
  HWY_DYNAMIC_DISPATCH(reduce_rows)(graph, features, out, rows, columns);
}

}  // namespace winnow::ops::cpu
#endif
