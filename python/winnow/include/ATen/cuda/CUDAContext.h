#include <light/cuda_context.h>
