#include "compare/mismatch.hpp"

#include <fmt/format.h>

#include <set>

#include "base/text.hpp"

namespace winnow::compare {
namespace {

// Patterns are looked for on the host, among this many elements from the first wrong one.
constexpr std::uint64_t kWindow = 1 << 22;
// Fewer wrong elements than this share a sign or a ratio by chance.
constexpr std::size_t kLeastForPattern = 8;

// A part of the comparison, copied to the host.
class Window {
 public:
  Window(device::Backend& backend, const Mismatch& mismatch, std::uint64_t begin, std::uint64_t count)
      : comparison(mismatch.comparison) {
    const auto fetch = [&](Array array) {
      const std::uint64_t width = width_of(array.type);
      auto& words = copies_.emplace_back((count * width + 7) / 8);
      backend.read(words.data(), array.data + begin * width, count * width);
      return Array{reinterpret_cast<Address>(words.data()), array.type};
    };
    Expected& expected = comparison.expected;
    expected.count = count;
    comparison.got = fetch(comparison.got);
    expected.reference = fetch(expected.reference);
    expected.exact = fetch(expected.exact);
    if (expected.spread != 0) expected.spread = fetch({expected.spread, Type::F32}).data;
    if (mismatch.input) input = fetch(*mismatch.input);
  }

  Comparison comparison;
  std::optional<Array> input;

 private:
  std::vector<std::vector<std::uint64_t>> copies_;
};

std::vector<std::uint64_t> unravel(std::uint64_t index, const std::vector<std::uint64_t>& shape) {
  std::vector<std::uint64_t> position(shape.size());
  for (std::size_t d = shape.size(); d-- > 0; index /= shape[d]) position[d] = index % shape[d];
  return position;
}

std::string describe_element(device::Backend& backend, const Mismatch& mismatch, std::uint64_t index) {
  const Window window(backend, mismatch, index, 1);
  const Comparison& one = window.comparison;
  const std::string place = fmt::format("at [{}]", fmt::join(unravel(index, mismatch.shape), ", "));
  if (!is_floating(one.got.type)) {
    return fmt::format("{} got {}, expected {}", place, one.got.integer(0),
                       one.expected.reference.integer(0));
  }
  const double exact = one.expected.exact.real(0);
  const int digits = one.got.type == Type::F64 ? 15 : 7;
  const std::string text =
      fmt::format("{} got {:.{}g}, expected {:.{}g}", place, one.got.real(0), digits, exact, digits);
  return is_finite(exact) ? text + fmt::format(" ± {:.2g}", one.allowance.at(exact)) : text;
}

std::vector<std::string> value_patterns(const Window& window, const std::vector<std::uint64_t>& wrong,
                                        std::uint8_t poison) {
  const Array& got = window.comparison.got;
  const Array& exact = window.comparison.expected.exact;
  const auto all = [&](const auto& holds) { return std::ranges::all_of(wrong, holds); };
  const int width = width_of(got.type);
  const auto is_poison = [&](std::uint64_t i) {
    const auto* bytes = reinterpret_cast<const std::uint8_t*>(got.data) + i * width;
    return std::count(bytes, bytes + width, poison) == width;
  };
  if (all(is_poison))
    return {"they were never written (they hold the poison that fresh memory is filled with)"};

  std::vector<std::string> patterns;
  if (all([&](auto i) { return !is_finite(exact.real(i)); })) {
    patterns.emplace_back("only where the reference gives NaN or an infinity");
  }
  if (all([&](auto i) { return std::isnan(got.real(i)); })) {
    patterns.emplace_back(
        "all are NaN, perhaps from an overflow, or from reading uninitialised memory or beyond an input");
  } else if (all([&](auto i) { return got.real(i) == 0; })) {
    patterns.emplace_back("all are 0");
  }
  if (wrong.size() < kLeastForPattern) return patterns;

  // A sign explains nothing unless elements of the other sign are there, and right.
  const auto only_negative = [&](const Array& array) {
    if (!all([&](auto i) { return array.real(i) < 0 && is_finite(array.real(i)); })) return false;
    for (std::uint64_t i = 0; i < window.comparison.expected.count; ++i) {
      if (array.real(i) > 0) return true;
    }
    return false;
  };
  if (window.input && only_negative(*window.input)) {
    patterns.emplace_back("only where the input is negative");
  } else if (only_negative(exact)) {
    patterns.emplace_back("only where the expected value is negative");
  }
  const double factor = got.real(wrong[0]) / exact.real(wrong[0]);
  if (std::abs(factor - 1) > 0.01 && factor != 0 &&
      all([&](auto i) { return std::abs(got.real(i) / exact.real(i) / factor - 1) < 1e-3; })) {
    patterns.push_back(fmt::format("all are {:.4g} times the expected value", factor));
  }
  return patterns;
}

std::string describe_indices(const std::set<std::uint64_t>& indices, std::uint64_t size) {
  if (indices.size() <= 4) return fmt::format("index {}", fmt::join(indices, ", "));
  const std::uint64_t low = *indices.begin();
  const std::uint64_t high = *indices.rbegin();
  if (high - low + 1 == indices.size()) return fmt::format("indices {} to {}", low, high);
  return fmt::format("{} of the {} indices, between {} and {},", indices.size(), size, low, high);
}

std::vector<std::string> place_patterns(const Mismatch& mismatch, const std::vector<std::uint64_t>& wrong) {
  const Tally& tally = mismatch.tally;
  const std::uint64_t count = mismatch.comparison.expected.count;
  std::vector<std::string> patterns;
  if (tally.first > 0 && 10 * tally.wrong >= 9 * (count - tally.first)) {
    patterns.push_back(fmt::format("only the tail: the last {} elements", count - tally.first));
  }
  if (wrong.size() != tally.wrong || tally.wrong == 1 || mismatch.shape.size() < 2) return patterns;

  std::uint64_t stride = count;
  for (std::size_t d = 0; d < mismatch.shape.size(); ++d) {
    const std::uint64_t size = mismatch.shape[d];
    stride /= size;
    std::vector<bool> hit(size);
    for (const std::uint64_t i : wrong) hit[(tally.first + i) / stride % size] = true;
    // Scattered errors miss some indices too, but then hardly meet twice in one.
    const auto hits = static_cast<std::uint64_t>(std::ranges::count(hit, true));
    if (hits == size || 2 * hits > wrong.size()) continue;
    std::set<std::uint64_t> indices;
    for (std::uint64_t i = 0; i < size; ++i) {
      if (hit[i]) indices.insert(i);
    }
    const bool is_one_run = *indices.rbegin() - *indices.begin() + 1 == hits;
    if (10 * hits > 9 * size && !is_one_run) continue;
    const char* what = d == 0 ? "rows" : d + 1 == mismatch.shape.size() ? "columns" : "slices";
    patterns.push_back(
        fmt::format("only some {}: {} of dimension {}", what, describe_indices(indices, size), d));
  }
  return patterns;
}

}  // namespace

std::string explain(device::Backend& backend, const Mismatch& mismatch) {
  const Tally& tally = mismatch.tally;
  const std::uint64_t count = mismatch.comparison.expected.count;
  const Window window(backend, mismatch, tally.first, std::min(kWindow, count - tally.first));
  std::vector<std::uint64_t> wrong;
  for (std::uint64_t i = 0; i < window.comparison.expected.count; ++i) {
    if (window.comparison.standing(i) == Standing::Wrong) wrong.push_back(i);
  }

  std::string text = fmt::format("{} of {} elements are wrong.\n  First: {}", tally.wrong, count,
                                 describe_element(backend, mismatch, tally.first));
  if (tally.worst != tally.first) text += "\n  Worst: " + describe_element(backend, mismatch, tally.worst);
  if (wrong.empty()) return text;
  std::vector<std::string> patterns = place_patterns(mismatch, wrong);
  for (std::string& pattern : value_patterns(window, wrong, mismatch.poison))
    patterns.push_back(std::move(pattern));
  // An error is small only against the value: a wide allowance makes even a missing output look close.
  const auto is_small = [&](std::uint64_t i) {
    const Comparison& near = window.comparison;
    const double exact = near.expected.exact.real(i);
    return near.got.real(i) != 0 &&
           std::abs(near.got.real(i) - exact) < (std::abs(exact) + near.allowance.rms) / 10;
  };
  if (is_floating(mismatch.comparison.got.type) && tally.worst_excess < 100 && 10 * tally.wrong > count &&
      std::ranges::count_if(wrong, is_small) > 0.9 * static_cast<double>(wrong.size())) {
    patterns.emplace_back("small errors throughout, as from a lower precision or an approximation");
  }
  return patterns.empty() ? text : text + "\n  Pattern: " + base::join(patterns, "; ") + ".";
}

}  // namespace winnow::compare
