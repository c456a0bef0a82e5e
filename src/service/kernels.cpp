#include "service/kernels.hpp"

#include <fmt/core.h>

#include <cstring>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "problem/source_file.hpp"
#include "service/contest.hpp"

namespace winnow::service {
namespace {

constexpr std::size_t kMaxEdits = 256;

// Linear in time, which std::string::find is not.
std::size_t find_text(const std::string& text, const std::string& wanted, std::size_t from) {
  const void* found = memmem(text.data() + from, text.size() - from, wanted.data(), wanted.size());
  return found == nullptr ? std::string::npos : static_cast<const char*>(found) - text.data();
}

std::optional<Mistake> apply_edits(std::string& code, const Json& edits) {
  if (edits.size() > kMaxEdits) return Mistake{fmt::format("a call may have {} edits at most", kMaxEdits)};
  for (std::size_t i = 0; i < edits.size() && code.size() <= base::kMaxSourceBytes; ++i) {
    const std::string old_text = edits[i].at("old");
    const std::size_t at = old_text.empty() ? std::string::npos : find_text(code, old_text, 0);
    const char* fault = nullptr;
    if (at == std::string::npos) {
      fault = "does not occur in the kernel; it must match exactly, white space included";
    } else if (find_text(code, old_text, at + 1) != std::string::npos) {
      fault = "occurs more than once; add some of the text around it";
    }
    if (fault != nullptr) {
      return Mistake{fmt::format("no edit was made: the old text of edit {}, {}, {}", i + 1,
                                 base::dump_json(base::shorten(old_text, 200)), fault)};
    }
    code.replace(at, old_text.size(), edits[i].at("new").get<std::string>());
  }
  return std::nullopt;
}

base::Result<std::string, Mistake> clean_source(const std::string& code, const problem::EntryPoints& entry) {
  try {
    return problem::make_source("the kernel", code, entry).text;
  } catch (const base::UsageError& error) {
    return Mistake{error.what()};
  }
}

}  // namespace

base::Result<std::string, Mistake> edited_source(std::string code, const Json& edits,
                                                 const problem::EntryPoints& entry) {
  if (auto mistake = apply_edits(code, edits)) return *mistake;
  return clean_source(code, entry);
}

std::optional<std::string> kernel_in_reply(const std::string& text, const problem::EntryPoints& entry) {
  auto code = clean_source(text, entry);
  if (!code || !problem::defines_candidate(*code, entry)) return std::nullopt;
  return code->substr(code->find_first_not_of('\n'));
}

store::Kernel& remember_kernel(Kernels& kernels, const std::string& code, int turn) {
  for (store::Kernel& kernel : kernels) {
    if (kernel.code == code) return kernel;
  }
  kernels.push_back({fmt::format("k{}", kernels.size() + 1), turn, code});
  return kernels.back();
}

std::optional<judge::Evaluation> stored_evaluation(const Json& json) {
  return json.is_null() ? std::nullopt : std::optional(judge::evaluation_from_json(json));
}

std::vector<VerifiedKernel> verified_kernels(const Kernels& kernels) {
  std::vector<VerifiedKernel> verified;
  for (const store::Kernel& kernel : kernels) {
    const auto evaluation = stored_evaluation(kernel.evaluation);
    if (!evaluation || !evaluation->correct() || !evaluation->timing) continue;
    verified.push_back({&kernel, judge::has_code(evaluation->findings, judge::Code::DivergentBarrier),
                        ranking_time(*evaluation),
                        evaluation->timing->definition == judge::Definition::Span});
  }
  std::ranges::stable_sort(verified, {}, [](const VerifiedKernel& one) {
    return std::tie(one.may_hang, one.timed_as_span, one.median_us);
  });
  return verified;
}

std::optional<VerifiedKernel> best_kernel(const Kernels& kernels) {
  const auto verified = verified_kernels(kernels);
  return verified.empty() ? std::nullopt : std::optional(verified.front());
}

}  // namespace winnow::service
