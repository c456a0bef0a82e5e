#include <light/cuda_guard.h>
