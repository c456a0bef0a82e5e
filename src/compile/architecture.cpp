#include "compile/architecture.hpp"

#include <fmt/core.h>

#include <array>

#include "base/files.hpp"
#include "base/text.hpp"
#include "compile/words.hpp"

namespace winnow::compile {
namespace {

// sm_90a is {90, "a"}.
struct Code {
  int architecture;
  std::string suffix;
  bool has_ptx;

  bool runs_on(int gpu) const {
    if (suffix == "a") return architecture == gpu;
    return architecture <= gpu && (architecture / 10 == gpu / 10 || (has_ptx && suffix.empty()));
  }
};

struct Choice {
  Strings flags;
  std::vector<Code> codes;  // Empty for "native" and "all".
};

void add_codes(std::string_view text, bool implies_ptx, std::vector<Code>& codes) {
  for (const Token& token : tokenize(text)) {
    if (!token.text.starts_with("sm_") && !token.text.starts_with("compute_")) continue;
    const std::string_view number = token.text.substr(token.text.find('_') + 1);
    const std::size_t suffix = std::min(number.find_first_not_of("0123456789"), number.size());
    codes.push_back({leading_number(number), std::string(number.substr(suffix)),
                     implies_ptx || token.text.starts_with("compute_")});
  }
}

// Moves the flags that choose GPUs out of `flags`.
Choice take_choice(Strings& flags) {
  Choice choice;
  Strings others;
  for (std::size_t i = 0; i < flags.size(); ++i) {
    const std::string option = flags[i].substr(0, flags[i].find('='));
    if (!is_among(option, "-arch --gpu-architecture -code --gpu-code -gencode --generate-code")) {
      others.push_back(flags[i]);
      continue;
    }
    std::string whole = flags[i];
    if (whole == option && i + 1 < flags.size()) whole += "=" + flags[++i];
    const std::size_t code = whole.rfind("code=");
    add_codes(code == std::string::npos ? whole : whole.substr(code), code == std::string::npos,
              choice.codes);
    choice.flags.push_back(whole);
  }
  flags = std::move(others);
  return choice;
}

// PyTorch's names, from torch.utils.cpp_extension.
constexpr std::array<std::pair<std::string_view, std::string_view>, 14> kNamedArchitectures{{
    {"Kepler+Tesla", "3.7"},
    {"Kepler", "3.5+PTX"},
    {"Maxwell+Tegra", "5.3"},
    {"Maxwell", "5.0;5.2+PTX"},
    {"Pascal", "6.0;6.1+PTX"},
    {"Volta+Tegra", "7.2"},
    {"Volta", "7.0+PTX"},
    {"Turing", "7.5+PTX"},
    {"Ampere+Tegra", "8.7"},
    {"Ampere", "8.0;8.6+PTX"},
    {"Ada", "8.9+PTX"},
    {"Hopper", "9.0+PTX"},
    {"Blackwell+Tegra", "11.0"},
    {"Blackwell", "10.0;10.3;12.0;12.1+PTX"},
}};

// Of "8.6", "9.0a" or "12.0+PTX".
std::optional<Code> read_listed_code(std::string_view entry) {
  const bool has_ptx = entry.ends_with("+PTX");
  if (has_ptx) entry.remove_suffix(4);
  const std::size_t dot = entry.find_first_not_of("0123456789");
  if ((dot != 1 && dot != 2) || entry[dot] != '.' || entry.size() == dot + 1 || !is_digit(entry[dot + 1]))
    return std::nullopt;
  const std::string suffix(entry.substr(dot + 2));
  if (!suffix.empty() && suffix != "a" && suffix != "f") return std::nullopt;
  return Code{10 * leading_number(entry) + (entry[dot + 1] - '0'), suffix, has_ptx};
}

// False if the list is malformed.
bool add_listed_codes(std::string list, std::vector<Code>& codes) {
  std::ranges::replace(list, ' ', ';');
  for (const std::string_view entry : base::split(list, ';')) {
    const auto named =
        std::ranges::find(kNamedArchitectures, entry, [](const auto& one) { return one.first; });
    if (named != kNamedArchitectures.end()) {
      add_listed_codes(std::string(named->second), codes);
    } else if (const auto code = read_listed_code(entry)) {
      codes.push_back(*code);
    } else if (!entry.empty()) {
      return false;
    }
  }
  return true;
}

bool some_run_on(const std::vector<Code>& codes, int gpu) {
  return codes.empty() || std::ranges::any_of(codes, [gpu](const Code& code) { return code.runs_on(gpu); });
}

base::Result<std::vector<Code>, BadRequest> codes_of_list(const std::string& list, const Target& target) {
  const int gpu = target.cuda_architecture;
  const auto refuse = [&](const std::string& reason) {
    return BadRequest{fmt::format("TORCH_CUDA_ARCH_LIST is '{}', {}. Set it to {}.{}, or leave it unset.",
                                  base::printable(base::shorten(list, 300)), reason, gpu / 10, gpu % 10),
                      list == base::environment_variable("TORCH_CUDA_ARCH_LIST")};
  };
  std::vector<Code> codes;
  if (list != "native" && !add_listed_codes(list, codes)) return refuse("which is no list of architectures");
  if (!target.is_for_export && !some_run_on(codes, gpu))
    return refuse(fmt::format("and code built for that cannot run on this GPU, which is sm_{}", gpu));
  return codes;
}

// The widest set of instructions among the codes that run: "a" has all of its GPU's, and "f" its family's.
std::string_view suffix_for(const std::vector<Code>& codes, int gpu) {
  for (const std::string_view suffix : {"a", "f"}) {
    const auto fits = [&](const Code& code) { return code.suffix == suffix && code.runs_on(gpu); };
    if (std::ranges::any_of(codes, fits)) return suffix;
  }
  return "";
}

}  // namespace

base::Result<Strings, BadRequest> flags_for_gpu(const Strings& flags, const Target& target,
                                                const std::string& arch_list) {
  const int gpu = target.cuda_architecture;
  Strings result = flags;
  Choice choice = take_choice(result);
  if (!some_run_on(choice.codes, gpu)) {
    return BadRequest{
        fmt::format("code built with {} cannot run on this GPU, which is sm_{}. Leave that flag out.",
                    base::printable(base::shorten(base::join(choice.flags, " "), 300)), gpu)};
  }
  if (target.mode == BuildMode::Stock && !choice.codes.empty()) return flags;
  if (choice.flags.empty()) {
    auto listed = codes_of_list(arch_list, target);
    if (!listed) return listed.error();
    choice.codes = std::move(*listed);
  }
  result.push_back(fmt::format("-gencode=arch=compute_{0}{1},code=[sm_{0}{1},compute_{0}{1}]", gpu,
                               suffix_for(choice.codes, gpu)));
  return result;
}

int newest_gpu_of(const std::string& arch_list) {
  std::vector<Code> codes;
  if (!add_listed_codes(arch_list, codes) || codes.empty()) return 0;
  return std::ranges::max(codes, {}, &Code::architecture).architecture;
}

}  // namespace winnow::compile
