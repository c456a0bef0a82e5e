#pragma once

namespace winnow::bindings {

// Fills in sweep::host() with calls into the Python package.
void provide_host();

}  // namespace winnow::bindings
