// Which of a problem's constants are sizes, and what kind. A name is only a hint: whoever turns a knob
// measures what that does.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "judge/sizes/memory_model.hpp"

namespace winnow::judge {

using protocol::WholeNumber;

enum class SizeKind {
  Batch,
  Extent,  // Of an image, a sequence or a graph.
  Width,
  Count,  // Of heads, layers or steps.
};

// Nothing for what defines the operator, such as a kernel size, a stride or the number of groups.
std::optional<SizeKind> size_kind(const WholeNumber& number);

struct Knob {
  std::vector<std::string> targets;  // For --set. Equal items of one tuple move together.
  SizeKind kind = SizeKind::Width;
  std::int64_t value = 0;
};

// All but those that a setting of the user's names.
std::vector<Knob> find_knobs(const std::vector<WholeNumber>& numbers, const std::vector<std::string>& pinned);

// NAME=VALUE for each knob that differs.
std::vector<std::string> settings_for(const std::vector<Knob>& knobs, const std::vector<Knob>& original);

// The ways to give one knob a new value: alone, and then with the knobs that are equal to it, in case the
// problem relies on that.
std::vector<std::vector<Knob>> turnings(const std::vector<Knob>& knobs, std::size_t index,
                                        std::int64_t value);

using MeasureKnobs = std::function<Footprint(const std::vector<Knob>&)>;

}  // namespace winnow::judge
