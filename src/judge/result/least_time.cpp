#include "judge/result/least_time.hpp"

namespace winnow::judge {
namespace {

// A call can end with its last writes still in the cache, and a kernel can beat the library's product.
constexpr double kBeatableBy = 1.5;

double microseconds_at(double amount, double billions_a_second) { return amount / billions_a_second / 1e3; }

// Memory is slower when it has to turn between reading and writing.
double bandwidth_for(double read, double written, bool warm, const measure::Ceilings& ceilings) {
  const double paired = read + written > 0 ? 2 * std::min(read, written) / (read + written) : 1;
  double gb_s =
      1 / (paired / ceilings.copy_gb_s + (1 - paired) / std::max(ceilings.copy_gb_s, ceilings.read_gb_s));
  for (const measure::CacheBandwidth& cache : ceilings.caches) {
    if (warm && read + written <= cache.up_to_bytes) gb_s = std::max(gb_s, cache.gb_s);
  }
  return gb_s;
}

double matrix_peak(const Work& work, const measure::Ceilings& ceilings) {
  const auto measured = ceilings.matrix_gflops.find(work.dtype);
  if (measured == ceilings.matrix_gflops.end()) return ceilings.fp32_gflops;
  return work.dtype == "float64" ? measured->second : std::max(measured->second, ceilings.fp32_gflops);
}

}  // namespace

double LeastTime::us() const { return std::max({launch_us, memory_us, compute_us}); }

Floor LeastTime::floor() const {
  if (launch_us >= std::max(memory_us, compute_us)) return Floor::Launch;
  return memory_us >= compute_us ? Floor::Memory : Floor::Compute;
}

double LeastTime::sol(double measured_us) const { return measured_us > us() ? us() / measured_us : 1; }

std::vector<std::string> matrix_units(const Work& work) {
  if (work.matrix_flops == 0 || work.dtype.empty() || work.dtype.starts_with("complex")) return {};
  return {work.dtype};
}

LeastTime least_time(const Work& work, const Timing& timing, const measure::Ceilings& ceilings) {
  const bool slower = timing.outcome == measure::Outcome::Slower;
  const double quickest_us = (slower ? timing.reference : timing.candidate).span.median;
  const double allowed_us = kBeatableBy * quickest_us;
  const bool warm = timing.cache == "warm";
  const bool touches_nothing = 2 * timing.candidate.span.median < ceilings.launch_us + ceilings.round_trip_us;
  LeastTime least{.launch_us = warm || touches_nothing ? ceilings.launch_us : ceilings.round_trip_us,
                  .peak_gflops = work.matrix_flops > 0 ? matrix_peak(work, ceilings) : ceilings.fp32_gflops};

  const auto written = static_cast<double>(work.output_bytes);
  for (const double bytes : {static_cast<double>(work.bytes), written, 0.0}) {
    least.bytes = bytes;
    least.bandwidth_gb_s =
        bandwidth_for(std::max(bytes - written, 0.0), std::min(bytes, written), warm, ceilings);
    least.memory_us = microseconds_at(bytes, least.bandwidth_gb_s);
    if (least.memory_us <= allowed_us) break;
    least.overcounted = true;
  }

  const auto operations =
      static_cast<double>(work.matrix_flops > 0 ? work.matrix_flops : work.element_operations);
  if (microseconds_at(operations, least.peak_gflops) > allowed_us) {
    least.overcounted = true;
  } else {
    least.operations = operations;
    least.compute_us = microseconds_at(operations, least.peak_gflops);
  }
  if (slower) {  // What the baseline has done is possible, so a slower kernel is never at the limit.
    for (double* floor : {&least.launch_us, &least.memory_us, &least.compute_us})
      *floor = std::min(*floor, quickest_us);
  }
  return least;
}

}  // namespace winnow::judge
