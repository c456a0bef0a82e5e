#include "judge/stages/timing_report.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "judge/result/failure.hpp"

namespace winnow::judge {
namespace {

using base::format_microseconds;
using measure::Outcome;

bool leaves_device_idle(const Samples& side) {
  return side.busy.blocks.empty() ||
         std::ranges::any_of(side.busy.blocks, [](const auto& block) { return measure::median(block) == 0; });
}

Loop loop_of(const Series& baseline, const Series& candidate, double doubt) {
  const measure::Ratio speedup = widened(speedup_of(baseline, candidate), doubt);
  return {candidate.median(), baseline.median(), speedup,
          measure::classify(speedup, measure::StoppingRule::for_cpu().margin)};
}

Times times_of(const Series& headline, const Samples& side, double hidden, bool gpu) {
  return {measure::summarise(headline.all()), measure::summarise((gpu ? side.kernel : headline).all()),
          measure::summarise((gpu ? side.host.plus(hidden) : headline).all())};
}

void remark_on_host(const Timing& timing, double unexplained, Findings& findings) {
  constexpr double kLaunchAndWaitUs = 100;
  const Loop& loop = *timing.loop;
  if (timing.outcome == Outcome::Faster && loop.outcome == Outcome::Slower) {
    findings.push_back(warning(
        Code::SlowerInLoop,
        fmt::format("the kernel wins on the device, but a call in an eager program takes {}, and is slower "
                    "than the reference's: the launch costs the host more than the kernel saves",
                    format_microseconds(loop.candidate_us)),
        "call it inside a CUDA graph, or make the launch cheaper: fewer launches and allocations, no "
        "autotuner or shape logic in forward, or a C++ launcher"));
  }
  if (unexplained == 0 && loop.candidate_us < 2 * timing.candidate.kernel.median + kLaunchAndWaitUs) return;
  findings.push_back(warning(
      Code::HostBound,
      fmt::format("a call takes {} on the host, and keeps the device busy for {}{}",
                  format_microseconds(loop.candidate_us), format_microseconds(timing.candidate.kernel.median),
                  unexplained > 0
                      ? fmt::format(". Launches do not explain {} of that, which counts as its time",
                                    format_microseconds(unexplained))
                      : ""),
      "launch fewer kernels, and move host work and synchronisation out of forward"));
}

void remark_on_waits(const Timing& timing, const Samples& baseline, const Samples& candidate,
                     Findings& findings) {
  constexpr int kManyLaunches = 50;
  if (baseline.waits || candidate.waits) {
    const char* who = !baseline.waits ? "the candidate" : candidate.waits ? "each side" : "the reference";
    findings.push_back(note(
        Code::TimedWhole,
        fmt::format("{} waits for the device inside its call, so that is timed whole, by the host's clock",
                    who)));
  }
  const double busy = timing.reference.kernel.median / timing.reference.span.median;
  if (baseline.launches < kManyLaunches || busy > 0.25) return;
  findings.push_back(
      warning(Code::WeakBaseline, fmt::format("the GPU is idle for {:.0f}% of the reference's call, between "
                                              "{} launches, so a huge speedup means little",
                                              100 * (1 - busy), baseline.launches)));
}

}  // namespace

Headline::Headline(const Samples& theirs, const Samples& ours, bool gpu)
    : baseline_whole(!gpu || theirs.waits || leaves_device_idle(theirs) || leaves_device_idle(ours)),
      candidate_whole(!gpu || ours.waits || leaves_device_idle(theirs) || leaves_device_idle(ours)),
      baseline(baseline_whole ? theirs.loop : theirs.busy),
      candidate(candidate_whole ? ours.loop : ours.busy) {}

measure::StoppingRule Headline::rule() const {
  return any_whole()
             ? measure::StoppingRule::for_cpu()
             : measure::StoppingRule::for_gpu().aiming_at(std::min(baseline.median(), candidate.median()));
}

Timed report_timing(const Samples& baseline, const Samples& candidate, bool gpu, double hidden,
                    double doubt) {
  const Headline headline(baseline, candidate, gpu);
  const Loop loop = loop_of(baseline.loop, candidate.loop.plus(hidden), doubt);
  // Device time comes from the candidate's own process. Only a win needs the judge's clock to bear it out.
  const bool claims_win =
      !headline.candidate_whole && headline.candidate.median() < headline.baseline.median();
  const double unexplained = claims_win ? unexplained_us(loop.reference_us, headline.baseline.median(),
                                                         loop.candidate_us, headline.candidate.median())
                                        : 0;
  const Series charged = headline.candidate.plus(headline.candidate_whole ? hidden : unexplained);

  Timed timed{{.candidate = times_of(charged, candidate, hidden, gpu),
               .reference = times_of(headline.baseline, baseline, 0, gpu),
               .speedup = widened(speedup_of(headline.baseline, charged), headline.any_whole() ? doubt : 1),
               .definition = Definition::DeviceTime,
               .loop = loop}};
  Timing& timing = timed.timing;
  timing.outcome = measure::classify(
      timing.speedup,
      headline.rule().margin_at(std::max(timing.candidate.span.median, timing.reference.span.median)));
  if (hidden > 0) {
    timed.findings.push_back(
        warning(Code::FalseTiming,
                fmt::format("by the judge's own clock, each call takes {} longer than the candidate's "
                            "process reports, and that is counted",
                            format_microseconds(hidden)),
                "do all the work inside forward, and return tensors with the reference's strides"));
  }
  if (!gpu) return timed;
  remark_on_host(timing, unexplained, timed.findings);
  remark_on_waits(timing, baseline, candidate, timed.findings);
  return timed;
}

}  // namespace winnow::judge
