#include <light/cuda_streams.h>
