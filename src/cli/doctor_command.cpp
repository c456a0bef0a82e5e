#include <fmt/core.h>

#include "base/json.hpp"
#include "cli/command.hpp"
#include "doctor/doctor.hpp"

namespace winnow::cli {

int doctor_command(const Context& context, Arguments& arguments) {
  if (!arguments.parse()) return kDone;

  Json checks = Json::array();
  std::string text = fmt::format("winnow {}, with its build cache in {}\n", base::version(),
                                 base::cache_directory().string());
  int status = kDone;
  for (const doctor::Checkup& checkup : doctor::check_machine(context.installation, Context::stage)) {
    checks.push_back({{"name", checkup.name}, {"ok", checkup.ok}, {"detail", checkup.detail}});
    text += fmt::format("{:<8}{:<22}{}\n", checkup.ok ? "ok" : "missing", checkup.name, checkup.detail);
    if (checkup.essential && !checkup.ok) status = kMachineFailed;
  }
  context.print({{"version", base::version()}, {"cache", base::cache_directory()}, {"checks", checks}}, text);
  return status;
}

}  // namespace winnow::cli
