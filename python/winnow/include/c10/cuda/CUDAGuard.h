#pragma once

#include <light/cuda_guard.h>
