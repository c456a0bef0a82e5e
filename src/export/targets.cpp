#include "export/targets.hpp"

#include <algorithm>
#include <cctype>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "base/words.hpp"

namespace winnow::exporting {
namespace {

constexpr std::size_t kLongestName = 100;
constexpr std::string_view kKeywords =
    "False None True and as assert async await break class continue def del elif else except finally for "
    "from global if import in is lambda nonlocal not or pass raise return try while with yield";
// Packages that the kernel needs, and the namespaces and members of torch.ops.
constexpr std::string_view kTakenNames =
    "torch triton numpy winnow build_backend aten prim prims quantized c10d inductor profiler higher_order "
    "load_library loaded_libraries import_module";
constexpr std::string_view kInstructionSets =
    "sse ssse pni avx amx fma f16c bmi popcnt abm movbe gfni vaes vpclmul aes pclmul sha adx asimd sve sme "
    "fphp bf16 i8mm atomics crc32";

bool is_name_character(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0; }

bool is_instruction_set(const std::string& feature) {
  const auto prefixes = base::split(kInstructionSets, ' ');
  const bool of_the_kernel = feature == "smep" || feature == "sme";  // On x86, memory protections.
  return !of_the_kernel &&
         std::ranges::any_of(prefixes, [&](std::string_view prefix) { return feature.starts_with(prefix); });
}

// "sse41" for both -msse4.1 and sse4_1.
std::string bare(std::string text) {
  std::erase_if(text, [](char c) { return !is_name_character(c); });
  return text;
}

}  // namespace

void validate_package_name(const std::string& name) {
  const bool well_formed =
      base::is_identifier(name) && name.size() <= kLongestName && name.front() != '_' && name.back() != '_';
  if (!well_formed) {
    throw base::UsageError(
        "--name '{}' cannot be imported: use letters, digits and underscores, from a letter to a "
        "letter or digit",
        base::printable(name));
  }
  if (base::is_among(name, kKeywords) || base::is_among(name, kTakenNames))
    throw base::UsageError("--name {} is taken by Python or PyTorch: choose another", name);
}

std::string default_package_name(const std::string& problem_stem) {
  std::string name;
  for (const char c : problem_stem.substr(0, kLongestName / 2) + "_") {
    const auto byte = static_cast<unsigned char>(c);
    if (std::isalpha(byte) != 0 || (!name.empty() && std::isdigit(byte) != 0)) {
      name += static_cast<char>(std::tolower(byte));
    } else if (!name.empty() && name.back() != '_') {
      name += '_';
    }
  }
  return (name.empty() ? "exported_" : name) + "kernel";
}

std::set<int> parse_architectures(const std::vector<std::string>& words) {
  constexpr int kOldest = 50;
  std::set<int> architectures;
  for (const std::string& word : words) {
    for (const std::string_view part : base::split(word, ',')) {
      std::string digits(base::trim(part));
      if (digits.starts_with("sm_")) digits.erase(0, 3);
      if (digits.ends_with('a') || digits.ends_with('f'))
        digits.pop_back();  // The kernel's own flags decide.
      if (digits.size() > 2 && digits[digits.size() - 2] == '.') digits.erase(digits.size() - 2, 1);
      const bool is_number = (digits.size() == 2 || digits.size() == 3) &&
                             digits.find_first_not_of("0123456789") == std::string::npos;
      if (!is_number || std::stoi(digits) < kOldest) {
        throw base::UsageError("--arch takes architectures such as sm_80,sm_90 or 9.0, not '{}'",
                               base::printable(part));
      }
      architectures.insert(std::stoi(digits));
    }
  }
  return architectures;
}

std::set<std::string> needed_features(const std::vector<std::string>& flags,
                                      const std::vector<std::string>& features) {
  std::set<std::string> needed;
  for (const std::string& flag : flags) {
    // Which features a named processor has is the compiler's secret, but it ran here.
    const bool whole_processor = base::contains(flag, "-march=") || base::contains(flag, "-mcpu=");
    for (const std::string& feature : features) {
      const bool named = flag.starts_with("-m") && bare(flag.substr(2)) == bare(feature);
      if (named || (whole_processor && is_instruction_set(feature))) needed.insert(feature);
    }
  }
  return needed;
}

}  // namespace winnow::exporting
