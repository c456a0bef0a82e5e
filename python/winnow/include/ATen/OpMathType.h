#pragma once

#include <light/accumulate.h>
