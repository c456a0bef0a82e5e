#include "judge/plan/resized_draws.hpp"

#include "judge/plan/varied_draws.hpp"

namespace winnow::judge {
namespace {

constexpr std::int64_t kProbeStep = 6;  // Not a power of two, which a reference may take by chance.

}  // namespace

std::optional<ResizedDraws> ResizedDraws::of(ReferenceWorker& reference, const Expectation& own,
                                             const std::vector<int>& arguments, const Tolerance& tolerance) {
  if (arguments.empty()) return std::nullopt;
  if (ResizedDraws all(reference, own, arguments, tolerance); all.probe()) return all;
  if (ResizedDraws first(reference, own, {arguments.front()}, tolerance);
      arguments.size() > 1 && first.probe())
    return first;
  return std::nullopt;
}

Draw ResizedDraws::draw_of(std::int64_t rows) const {
  Draw draw = changed_draw(own_, Variant::Resized);
  draw.only = arguments_;
  draw.rows = rows;
  return draw;
}

bool ResizedDraws::probe() {
  for (const std::int64_t rows : {kProbeStep, 2 * kProbeStep, 3 * kProbeStep}) {
    auto expectation = reference_.expect_in_passing(draw_of(rows), tolerance_);
    if (!expectation) return false;
    const auto counted = reference_.try_ask(protocol::CountOperations{expectation->run});
    if (!counted) return false;
    probes_.push_back({std::move(*expectation), *counted});
  }
  return true;
}

double ResizedDraws::foresee(std::int64_t rows, const std::function<double(const Probe&)>& quantity) const {
  const double first = quantity(probes_[0]);
  const double second = quantity(probes_[1]);
  const double third = quantity(probes_[2]);
  const double steps = static_cast<double>(rows) / kProbeStep - 3;
  return third + steps * (third - second) +
         steps * (steps + 1) / 2 * std::max(first - 2 * second + third, 0.0);
}

std::int64_t ResizedDraws::rows_for_huge() const {
  constexpr double kElements = 1.03 * 0x1p31;
  double per_row = 1;
  const Expectation& fewer = probes_[0].expectation;
  const Expectation& more = probes_[1].expectation;
  for (const int i : arguments_)
    per_row = std::max(per_row, static_cast<double>(element_count({fewer.signature[i]})) / kProbeStep);
  for (std::size_t i = 0; i < std::min(fewer.targets.size(), more.targets.size()); ++i)
    per_row = std::max(
        per_row, (static_cast<double>(more.targets[i].count) - static_cast<double>(fewer.targets[i].count)) /
                     kProbeStep);
  return static_cast<std::int64_t>(kElements / per_row) + 1;
}

// Inputs and outputs are there three times: kept, in the exchange, and in the call that is running.
double ResizedDraws::bytes_needed(std::int64_t rows) const {
  const double tensors = foresee(rows, [](const Probe& probe) {
    auto bytes = static_cast<double>(probe.expectation.input_bytes);
    for (const Target& target : probe.expectation.targets) bytes += static_cast<double>(target.bytes);
    return bytes;
  });
  // Operators touch a temporary several times, and not all temporaries are there at once.
  return 3 * tensors + foresee(rows, [](const Probe& probe) { return probe.operations.elements; });
}

bool ResizedDraws::can_afford(std::int64_t rows) const {
  const device::Specs& device = reference_.device();
  const bool gpu = device.gpu.has_value();
  const double room = static_cast<double>(device.memory_bytes) / (gpu ? 2 : 8);
  return bytes_needed(rows) < room / static_cast<double>(rank_count(device)) &&
         foresee(rows, [](const Probe& probe) { return probe.operations.operators; }) < 1e5 &&
         foresee(rows, [](const Probe& probe) { return probe.operations.elements; }) < (gpu ? 1e12 : 6e7) &&
         foresee(rows, [](const Probe& probe) { return probe.operations.matrix_flops; }) <
             (gpu ? 1e14 : 2e10);
}

bool ResizedDraws::is_huge(std::int64_t rows) const { return bytes_needed(rows) > 0x1p30; }

std::optional<Expectation> ResizedDraws::small(std::int64_t rows) const {
  return usable_change(reference_, draw_of(rows), own_, tolerance_);
}

std::optional<Expectation> ResizedDraws::large(std::int64_t rows) const {
  const bool huge = is_huge(rows);
  auto expectation = huge ? reference_.expect_in_passing(draw_of(rows), tolerance_)
                          : reference_.expect(draw_of(rows), tolerance_);
  if (!expectation && expectation.error().kind == Fault::Kind::OutOfMemory)
    throw blame_problem(expectation.error());
  if (!expectation || leaves_domain(*expectation, own_)) return std::nullopt;
  if (huge) expectation->borrow_errors(own_);
  expectation->huge = huge;
  return std::move(*expectation);
}

}  // namespace winnow::judge
