#pragma once

#include <light/cuda_streams.h>
