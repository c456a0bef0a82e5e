#include <light/cuda_errors.h>
