#pragma once

#include <light/cuda_context.h>
