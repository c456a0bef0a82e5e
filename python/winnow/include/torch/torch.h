#include <light/binding.h>
#include <light/parallel.h>
