#pragma once

#include <light/cuda_errors.h>
