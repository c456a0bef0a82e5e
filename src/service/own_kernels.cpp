#include "service/own_kernels.hpp"

namespace winnow::service {
namespace {

store::Tried as_tried(const Kernels& kernels, KernelNumber number) {
  const store::Kernel& kernel = kernels.at(number - 1);
  store::Tried tried{.kernel = number,
                     .parent = store::kernel_number(kernel.parent),
                     .note = kernel.note,
                     .code = kernel.code};
  if (!kernel.evaluation.is_null()) tried.set_evaluation(kernel.evaluation);
  return tried;
}

}  // namespace

std::optional<store::Tried> OwnKernels::find(const ToolRequest& /*request*/, KernelNumber kernel) {
  const std::scoped_lock lock(mutex_);
  return kernel >= 1 && kernel <= std::ssize(kernels_) ? std::optional(as_tried(kernels_, kernel))
                                                       : std::nullopt;
}

std::optional<KernelNumber> OwnKernels::best(const ToolRequest& /*request*/) {
  const std::scoped_lock lock(mutex_);
  const auto found = best_kernel(kernels_);
  return found ? std::optional(found->kernel - kernels_.data() + 1) : std::nullopt;
}

Listing OwnKernels::list(const ToolRequest& request) {
  Listing listing{.best = best(request)};
  const std::scoped_lock lock(mutex_);
  for (KernelNumber number = 1; number <= std::ssize(kernels_); ++number)
    listing.kernels.push_back(as_tried(kernels_, number));
  return listing;
}

// Within one conversation, a kernel that names no parent was made from the one before.
KernelNumber OwnKernels::remember(const std::string& code, const Origin& origin) {
  const KernelNumber latest = std::ssize(kernels_);
  store::Kernel& kernel = remember_kernel(kernels_, code, origin.turn);
  if (latest > 0 && std::ssize(kernels_) > latest)
    kernel.parent = store::kernel_id(origin.parent.value_or(latest));
  if (kernel.note.empty()) kernel.note = origin.note;
  return &kernel - kernels_.data() + 1;
}

base::Result<KernelNumber, Mistake> OwnKernels::add(const ToolRequest& request, const Origin& origin) {
  const std::scoped_lock lock(mutex_);
  const bool is_new = std::ranges::count(kernels_, request.kernel.text, &store::Kernel::code) == 0;
  if (is_new && admit_ && !admit_()) return Mistake{"not run: the search has tried all its kernels"};
  const KernelNumber number = remember(request.kernel.text, origin);
  if (record_ == nullptr) return number;
  Origin recorded{.note = origin.note};
  if (const auto parent = store::kernel_number(kernels_[number - 1].parent))
    recorded.parent = record_->number_of(kernels_.at(*parent - 1).code);
  std::ignore = record_->add(request, recorded);
  return number;
}

bool OwnKernels::keep_verdict(KernelNumber kernel, const judge::Evaluation& evaluation, bool is_final) {
  const std::scoped_lock lock(mutex_);
  Json& stored = kernels_.at(kernel - 1).evaluation;
  // A kernel that was wrong on some draws is not cleared by passing on the familiar ones.
  const auto earlier = stored_evaluation(stored);
  if (earlier && earlier->verdict == judge::Verdict::Incorrect && evaluation.correct() && !is_final)
    return false;
  stored = judge::to_json(evaluation);
  return true;
}

void OwnKernels::contest(const ToolRequest& request, KernelNumber own, KernelNumber recorded, Answer& answer,
                         const judge::Progress& progress) {
  const std::optional<Standing> standing = record_->contest(request, recorded, progress);
  if (!standing) return;
  answer.add_notice(render(*standing, answer.kernel_id, false));
  if (standing->rejection) keep_verdict(own, *standing->rejection, true);
}

void OwnKernels::take(const ToolRequest& request, KernelNumber kernel, const Origin& origin, Answer& answer,
                      const judge::Progress& progress) {
  Record::Kept recorded;
  if (record_ != nullptr)
    recorded = record_->keep(request, record_->number_of(request.kernel.text), origin, answer);
  if (!answer.made_kernel.empty()) {
    const std::scoped_lock lock(mutex_);
    const std::size_t before = kernels_.size();
    kernel = remember(answer.made_kernel, {kernel, origin.note, "", origin.turn});
    if (kernels_.size() > before && admit_) admit_();  // It counts, though it cannot be turned away.
  }
  answer.kernel_id = store::kernel_id(kernel);
  if (!answer.made_kernel.empty()) answer.add_notice("The winning variant is " + answer.kernel_id + ".");
  if (!answer.has_verdict()) return;
  if (!keep_verdict(kernel, *answer.evaluation, request.tool == kSubmitKernel)) {
    answer.add_notice(answer.kernel_id + kKnownWrong);
  } else if (record_ != nullptr && answer.evaluation->timing) {
    contest(request, kernel, recorded.kernel, answer, progress);
  }
}

}  // namespace winnow::service
