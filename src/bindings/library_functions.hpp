#pragma once

#include "base/python.hpp"

namespace winnow::bindings {

// The functions of winnow._core behind the Python API. _core.pyi describes them.
PyMethodDef* library_functions();

}  // namespace winnow::bindings
