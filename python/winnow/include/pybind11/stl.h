#pragma once

#include <light/binding.h>
