#include "base/errors.hpp"

#include <cerrno>
#include <string>
#include <system_error>

namespace winnow::base {

void throw_errno(std::string_view action) {
  const int code = errno;
  throw MachineError(std::string(action) + ": " + std::generic_category().message(code));
}

}  // namespace winnow::base
