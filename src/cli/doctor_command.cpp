#include <fmt/core.h>

#include "base/json.hpp"
#include "cli/command.hpp"
#include "doctor/doctor.hpp"

namespace winnow::cli {
namespace {

class DoctorCommand final : public Command {
 public:
  Help help() const override {
    return {"doctor", "Say what this machine offers, what is missing and how to get it", "winnow doctor"};
  }
  void declare(Arguments& /*arguments*/) override {}

  int run(const Context& context) override {
    Json checks = Json::array();
    std::string text = fmt::format("winnow {}, with its build cache in {}\n", base::version(),
                                   base::cache_directory().string());
    int status = kDone;
    for (const doctor::Checkup& checkup : doctor::check_machine(context.installation, Context::stage)) {
      checks.push_back({{"name", checkup.name}, {"ok", checkup.ok}, {"detail", checkup.detail}});
      text += fmt::format("{:<8}{:<22}{}\n", checkup.ok ? "ok" : "missing", checkup.name, checkup.detail);
      if (checkup.essential && !checkup.ok) status = kMachineFailed;
    }
    context.print({{"version", base::version()}, {"cache", base::cache_directory()}, {"checks", checks}},
                  text);
    return status;
  }
};

}  // namespace

std::unique_ptr<Command> doctor_command() { return std::make_unique<DoctorCommand>(); }

}  // namespace winnow::cli
