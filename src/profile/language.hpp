#pragma once

#include <array>

namespace winnow::profile {

// That advice is given in. Whatever is not Triton has threads and blocks, and gets CUDA's.
enum class Language { Triton, Cuda };
constexpr auto names(Language) { return std::array{"triton", "cuda"}; }

}  // namespace winnow::profile
