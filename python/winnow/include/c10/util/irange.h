#pragma once

#include <light/core.h>
