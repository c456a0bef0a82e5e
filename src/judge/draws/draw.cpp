#include "judge/draws/draw.hpp"

#include <fmt/format.h>

#include <functional>
#include <numeric>

#include "base/random.hpp"
#include "base/text.hpp"

namespace winnow::judge {
namespace {

std::string variant_label(const Draw& draw) {
  switch (draw.variant) {
    case Variant::Own:
      return draw.recorded ? "recorded" : "own";
    case Variant::Scaled:
      return draw.factor == -1 ? "negated" : fmt::format("times {:.3g}", draw.factor);
    case Variant::Widened:
      return "centred and widened";
    case Variant::Uneven:
      return "uneven magnitudes";
    case Variant::Damped:
      return "uneven magnitudes, none larger";
    case Variant::Positive:
      return "absolute values";
    case Variant::Hard:
      return draw.change;
    case Variant::Resized:
      return fmt::format("a leading size of {}", draw.rows);
    case Variant::Graph:
      return "empty rows and hubs";
    case Variant::Specials:
      return "NaN and infinities";
  }
  return {};
}

std::string describe_range(const std::vector<Signature>& signatures, std::size_t index) {
  const Argument& first = signatures.front()[index];
  std::vector<std::int64_t> low = first.shape.value_or(std::vector<std::int64_t>{});
  std::vector<std::int64_t> high = low;
  bool other_forms = false;
  for (const Signature& signature : signatures) {
    const Argument* seen = index < signature.size() ? &signature[index] : nullptr;
    if (seen == nullptr || seen->text != first.text || (seen->shape && seen->shape->size() != low.size())) {
      other_forms = true;
      continue;
    }
    for (std::size_t d = 0; seen->shape && d < low.size(); ++d) {
      low[d] = std::min(low[d], (*seen->shape)[d]);
      high[d] = std::max(high[d], (*seen->shape)[d]);
    }
  }
  std::vector<std::string> sizes(low.size());
  for (std::size_t d = 0; d < low.size(); ++d) {
    sizes[d] = low[d] == high[d] ? std::to_string(low[d]) : fmt::format("{}..{}", low[d], high[d]);
  }
  return first.text + (first.shape ? "[" + base::join(sizes, ", ") + "]" : "") +
         (first.strided ? " (not contiguous)" : "") + (other_forms ? " (varies)" : "");
}

}  // namespace

std::uint64_t Draw::call_seed() const { return base::derive_seed(seed, "call"); }

std::string Draw::label() const {
  std::string text = variant_label(*this);
  // A hazard names its inputs itself.
  if (!only.empty() && variant != Variant::Hard && variant != Variant::Resized)
    text += fmt::format(" (argument{} {} only)", only.size() > 1 ? "s" : "", fmt::join(only, ", "));
  if (point) text = (variant == Variant::Own ? "" : text + ", ") + chosen;
  return weights.perturbed.empty() ? text : text + ", constant parameters perturbed";
}

std::vector<std::string> describe_ranges(const std::vector<Signature>& signatures) {
  std::vector<std::string> ranges(signatures.front().size());
  for (std::size_t i = 0; i < ranges.size(); ++i) ranges[i] = describe_range(signatures, i);
  return ranges;
}

std::string describe(const Signature& signature) { return base::join(describe_ranges({signature}), ", "); }

std::vector<std::int64_t> all_sizes(const Signature& signature) {
  std::vector<std::int64_t> sizes;
  for (const Argument& argument : signature) {
    if (argument.shape) sizes.insert(sizes.end(), argument.shape->begin(), argument.shape->end());
  }
  return sizes;
}

std::int64_t element_count(const Signature& signature) {
  std::int64_t total = 0;
  for (const Argument& argument : signature) {
    if (!argument.shape) continue;
    total +=
        std::accumulate(argument.shape->begin(), argument.shape->end(), std::int64_t{1}, std::multiplies<>());
  }
  return total;
}

}  // namespace winnow::judge
