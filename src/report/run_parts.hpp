// The sections of a run's page.
#pragma once

#include "report/entry.hpp"

namespace winnow::report {

// The element that shows the final kernel.
inline constexpr const char* kFinalCodeId = "final-code";

// Timing, precision, memory and the conditions of the measurement. Empty without an evaluation.
Html measures_section(const store::Run& run, const Standing& standing);
// The limit, the hints, the roofline, the stalls and the launches. Empty without a profile.
Html profile_section(Field profile);

// Kernel time over turns. Empty if no kernel was timed.
Html progress_plot(const store::Run& run);
Html kernels_table(const store::Run& run);
Html transcript(const store::Run& run);

// From the kernel's place in the run, since its id may hold anything.
std::string kernel_anchor(const store::Run& run, const store::Kernel& kernel);
// The verdict is empty if it was never judged.
Standing standing_of(const store::Kernel& kernel);
std::string show_tokens(const store::Tokens& tokens);

// "1.74 to 1.80"
std::string show_interval(Field interval);

}  // namespace winnow::report
