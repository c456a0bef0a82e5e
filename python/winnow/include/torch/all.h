#include <light/parallel.h>
