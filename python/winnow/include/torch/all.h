#pragma once

#include <light/parallel.h>
