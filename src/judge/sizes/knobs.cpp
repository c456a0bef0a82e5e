#include "judge/sizes/knobs.hpp"

#include <cctype>

#include "base/text.hpp"
#include "base/words.hpp"

namespace winnow::judge {
namespace {

// The parts of a name between underscores, in lower case and without their trailing digits.
class NameWords {
 public:
  explicit NameWords(std::string name) {
    name = base::lower_case(name);
    for (const std::string_view word : base::split(name, '_'))
      words_.emplace_back(word.substr(0, word.find_last_not_of("0123456789") + 1));
  }

  bool has_any(std::string_view list) const {
    const auto wanted = base::split(list, ' ');
    return std::find_first_of(words_.begin(), words_.end(), wanted.begin(), wanted.end()) != words_.end();
  }
  bool is_any(std::string_view list) const { return words_.size() == 1 && has_any(list); }

 private:
  std::vector<std::string> words_;
};

std::string target_of(const WholeNumber& number) {
  return number.item ? fmt::format("{}[{}]", number.name, *number.item) : number.name;
}

bool is_pinned(const WholeNumber& number, const std::vector<std::string>& settings) {
  return std::ranges::any_of(settings, [&](std::string_view setting) {
    const std::string_view target = base::trim(setting.substr(0, setting.find('=')));
    return target == number.name || target == target_of(number);
  });
}

}  // namespace

std::optional<SizeKind> size_kind(const WholeNumber& number) {
  const NameWords words(number.name);
  if (number.name.starts_with('_') ||
      words.has_any("kernel filter stride padding pad dilation group groups pool maxpool patch window block "
                    "chunk tile seed factor ratio top topk axis radius tolerance")) {
    return std::nullopt;
  }
  if (words.has_any("batch batchsize bs bsz") || words.is_any("b")) return SizeKind::Batch;
  if (words.has_any("heads layers experts steps stages iterations iters order degree fanout") ||
      (words.has_any("head layer") && words.has_any("n num"))) {
    return SizeKind::Count;
  }
  if (words.has_any("height width depth length len seq seqlen sequence time tokens image resolution spatial "
                    "shape nodes edges points samples particles atoms rows queries grid") ||
      words.is_any("h w l t s")) {
    return SizeKind::Extent;
  }
  return SizeKind::Width;
}

std::vector<Knob> find_knobs(const std::vector<WholeNumber>& numbers,
                             const std::vector<std::string>& pinned) {
  std::vector<Knob> knobs;
  for (const WholeNumber& number : numbers) {
    const auto kind = size_kind(number);
    if (!kind || is_pinned(number, pinned)) continue;
    const auto sibling = std::ranges::find_if(knobs, [&](const Knob& knob) {
      return knob.value == number.value && knob.targets.front().starts_with(number.name + "[");
    });
    if (sibling != knobs.end()) {
      sibling->targets.push_back(target_of(number));
    } else {
      knobs.push_back({{target_of(number)}, *kind, number.value});
    }
  }
  return knobs;
}

std::vector<std::string> settings_for(const std::vector<Knob>& knobs, const std::vector<Knob>& original) {
  std::vector<std::string> settings;
  for (std::size_t i = 0; i < knobs.size(); ++i) {
    if (knobs[i].value == original[i].value) continue;
    for (const std::string& target : knobs[i].targets)
      settings.push_back(fmt::format("{}={}", target, knobs[i].value));
  }
  return settings;
}

std::vector<std::vector<Knob>> turnings(const std::vector<Knob>& knobs, std::size_t index,
                                        std::int64_t value) {
  std::vector<Knob> alone = knobs;
  alone[index].value = value;
  std::vector<std::vector<Knob>> ways{alone};
  for (const bool of_any_kind : {false, true}) {
    std::vector<Knob> together = ways.back();
    bool moved = false;
    for (Knob& knob : together) {
      if (knob.value != knobs[index].value || (!of_any_kind && knob.kind != knobs[index].kind)) continue;
      knob.value = value;
      moved = true;
    }
    if (moved) ways.push_back(std::move(together));
  }
  return ways;
}

}  // namespace winnow::judge
