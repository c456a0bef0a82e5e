#include <unistd.h>

#include <cstdio>

#include "base/errors.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "base/waiting.hpp"
#include "cli/command.hpp"

namespace winnow::cli {

void Context::print(const Json& document, std::string_view text) const {
  std::string output = json ? base::printable_json(base::dump_json(document, 2)) : base::printable(text);
  if (!output.empty() && !output.ends_with('\n')) output += '\n';
  const bool written = std::fwrite(output.data(), 1, output.size(), stdout) == output.size();
  // A reader that has seen enough, such as `head`, is no failure.
  if ((std::fflush(stdout) != 0 || !written) && errno != EPIPE) base::throw_errno("cannot write the result");
}

void Context::progress(std::string_view line) { std::fputs((base::printable(line) + '\n').c_str(), stderr); }

void Context::stage(std::string_view name) {
  if (isatty(STDERR_FILENO) != 0 || name.starts_with(base::kWaitingFor)) progress(std::string(name) + "...");
}

}  // namespace winnow::cli
