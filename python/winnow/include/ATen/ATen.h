#include <light/core.h>
