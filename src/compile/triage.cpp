#include "compile/triage.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <optional>

namespace winnow::compile {
namespace {

// What stands between two marks of a message, one of which may be its start.
std::optional<std::string> quoted_between(std::string_view message, std::string_view before,
                                          std::string_view after) {
  const std::size_t start = message.find(before);
  const std::size_t end =
      start == std::string_view::npos ? start : message.find(after, start + before.size());
  if (end == std::string_view::npos) return std::nullopt;
  return std::string(message.substr(start + before.size(), end - start - before.size()));
}

struct Wording {
  std::string_view before, after;
};

template <std::size_t N>
std::optional<std::string> name_in(std::string_view message, const std::array<Wording, N>& wordings) {
  for (const Wording& wording : wordings) {
    auto name = quoted_between(message, wording.before, wording.after);
    if (name && is_identifier(*name)) return name;
  }
  return std::nullopt;
}

constexpr std::array<Wording, 4> kUnknownName{{{"identifier \"", "\" is undefined"},
                                               {"'", "' was not declared in this scope"},
                                               {"'", "' does not name a type"},
                                               {"'", "' has not been declared"}}};
constexpr std::array<Wording, 4> kUnknownMember{{{"has no member \"", "\""},
                                                 {"has no member named '", "'"},
                                                 {"'", "' is not a member of"},
                                                 {"'", "' in namespace"}}};

bool is_torch_word(std::string_view word) {
  const std::array prefixes{"TORCH_", "AT_", "C10_", "CAFFE",   "PYBIND11_",
                            "THP",    "Py",  "PY",   "WINNOW_", "winnow_"};
  return is_among(word, "torch at c10 caffe2 py pybind11 light Tensor thrust") ||
         std::any_of(prefixes.begin(), prefixes.end(),
                     [word](const char* start) { return word.starts_with(start); });
}

// Quotes are no literals in a message, so this does not use tokenize().
bool has_word(std::string_view text, bool (*test)(std::string_view)) {
  for (auto start = text.begin(); start != text.end();) {
    const auto end = std::find_if_not(start, text.end(), is_word_character);
    if (end != start && test({start, end})) return true;
    start = end == start ? end + 1 : end;
  }
  return false;
}

// These come with no header but their own, also in PyTorch.
std::optional<std::string> forgotten_header(std::string_view name, const Words& words) {
  if (words.includes_torch_cuda) return std::nullopt;
  if (is_among(name, "CUDAGuard OptionalCUDAGuard")) return "c10/cuda/CUDAGuard.h";
  if (is_among(
          name,
          "getCurrentCUDAStream getDefaultCUDAStream getCurrentCUDABlasHandle getCurrentDeviceProperties "
          "AT_CUDA_CHECK C10_CUDA_CHECK C10_CUDA_KERNEL_LAUNCH_CHECK")) {
    return "ATen/cuda/CUDAContext.h";
  }
  return std::nullopt;
}

// Mistakes that no choice of headers would mend.
std::optional<Triage> certain_mistake(const Diagnostic& error, const Words& words) {
  const std::string_view line = error.place.text();
  if (contains(error.message, "AT_DISPATCH takes x.scalar_type()")) return Triage{Cause::Mistake};
  if (error.in_header) return std::nullopt;
  if (error.place.file == nullptr) return Triage{Cause::Mistake};  // From ptxas, the linker or a bad flag.
  const auto unknown = name_in(error.message, kUnknownName);
  if (const auto header =
          forgotten_header(unknown.value_or(name_in(error.message, kUnknownMember).value_or("")), words)) {
    return Triage{Cause::Mistake, fmt::format("Add #include <{}>.", *header)};
  }
  if (unknown && line.starts_with(fmt::format("m.def(\"{}\"", *unknown)) && !words.opens_torch()) {
    return Triage{Cause::Mistake,
                  fmt::format("'{}' is in `functions`, so cpp_sources must declare it.", *unknown)};
  }
  return std::nullopt;
}

bool wider_headers_may_help(const Diagnostic& error, const Words& words) {
  if (error.in_header || !is_device_code(error.place.file->text, error.place.line)) return true;
  const auto from_a_library = [](std::string_view word) {
    return word == "std" || word.starts_with("__h") || word.starts_with("__nv") || word.starts_with("h2") ||
           contains(word, "half") || is_torch_word(word);
  };
  return !words.opened.empty() || has_word(error.place.text(), from_a_library) ||
         has_word(error.message, from_a_library);
}

bool torch_may_help(const Diagnostic& error, const Words& words, const TorchHeaders& torch) {
  if (error.in_header) return true;
  const std::string_view line = error.place.text();
  if (const auto name = name_in(error.message, kUnknownName)) {
    if (is_torch_word(*name)) return true;
    // PyTorch has few global names but its macros. A call finds more through the types of its arguments.
    const bool may_be_found =
        words.opens_torch() || words.opened.contains("pybind11") ||
        (words.called.contains(*name) && !is_device_code(error.place.file->text, error.place.line));
    if (may_be_found) return torch.mention(*name);
    return std::none_of(name->begin(), name->end(), [](char c) { return c >= 'a' && c <= 'z'; }) &&
           torch.mention("define " + *name);
  }
  if (const auto name = name_in(error.message, kUnknownMember)) {
    return (has_word(error.message, is_torch_word) || contains(error.message, "std")) && torch.mention(*name);
  }
  const bool lacks_semicolon = error.message.starts_with("expected") && contains(error.message, ";");
  if (lacks_semicolon &&
      !has_word(line, [](std::string_view word) { return is_torch_word(word) && contains(word, "_"); })) {
    return false;
  }
  return has_word(line, is_torch_word) || has_word(error.message, is_torch_word) ||
         contains(error.details, "light::");
}

}  // namespace

Triage triage(const Diagnostic& error, const Words& words, const TorchHeaders& torch, Breadth breadth) {
  if (const auto header = quoted_between(error.message, "", ": No such file or directory");
      header && error.place.file) {
    return {torch.has_file(*header) ? Cause::Uncovered : Cause::Mistake};
  }
  if (auto certain = certain_mistake(error, words)) return *certain;
  if (breadth == Breadth::Narrow && wider_headers_may_help(error, words)) return {Cause::NarrowHeaders};
  return {torch_may_help(error, words, torch) ? Cause::Uncovered : Cause::Mistake};
}

}  // namespace winnow::compile
