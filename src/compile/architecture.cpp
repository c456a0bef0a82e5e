#include "compile/architecture.hpp"

#include <fmt/core.h>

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

}  // namespace

base::Result<Strings, BadRequest> flags_for_gpu(const Strings& flags, const Target& target) {
  const int gpu = target.cuda_architecture;
  Strings result = flags;
  const Choice choice = take_choice(result);
  const auto& codes = choice.codes;
  if (!codes.empty() && std::ranges::none_of(codes, [gpu](const Code& code) { return code.runs_on(gpu); })) {
    return BadRequest{
        fmt::format("code built with {} cannot run on this GPU, which is sm_{}. Leave that flag out.",
                    base::printable(base::shorten(base::join(choice.flags, " "), 300)), gpu)};
  }
  if (target.mode == BuildMode::Stock && !codes.empty()) return flags;
  std::string suffix;
  for (const Code& code : codes) {
    if (code.architecture == gpu && (code.suffix == "a" || code.suffix == "f")) suffix = code.suffix;
  }
  result.push_back(fmt::format("-gencode=arch=compute_{0}{1},code=[sm_{0}{1},compute_{0}{1}]", gpu, suffix));
  return result;
}

}  // namespace winnow::compile
