#pragma once

namespace winnow::bindings {

// Fills in service::host() and base::as_utf8 with calls into the Python package.
void provide_host();

}  // namespace winnow::bindings
