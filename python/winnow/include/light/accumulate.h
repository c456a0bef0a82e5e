// The wider types in which kernels add up narrow ones.
#pragma once

#include <light/core.h>

namespace at {

template <typename T>
using opmath_type = std::conditional_t<std::is_same_v<T, Half> || std::is_same_v<T, BFloat16>, float, T>;

template <typename T, bool kOnGpu>
using acc_type =
    std::conditional_t<std::is_integral_v<T> && !std::is_same_v<T, bool>, int64_t,
                       std::conditional_t<std::is_same_v<T, float> && !kOnGpu, double, opmath_type<T>>>;

}  // namespace at
