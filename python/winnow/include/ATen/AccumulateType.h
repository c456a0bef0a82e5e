#include <light/accumulate.h>
