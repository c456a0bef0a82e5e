#include <light/binding.h>
