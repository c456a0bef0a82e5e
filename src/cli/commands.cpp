#include "cli/command.hpp"

namespace winnow::cli {

// Each is defined in the file of its name.
std::unique_ptr<Command> audit_command();
std::unique_ptr<Command> check_command();
std::unique_ptr<Command> tune_command();
std::unique_ptr<Command> run_command();
std::unique_ptr<Command> sweep_command();
std::unique_ptr<Command> mcp_command();
std::unique_ptr<Command> doctor_command();
std::unique_ptr<Command> eval_command();
std::unique_ptr<Command> export_command();
std::unique_ptr<Command> serve_command();
std::unique_ptr<Command> problems_command();
std::unique_ptr<Command> profile_command();
std::unique_ptr<Command> rejudge_command();
std::unique_ptr<Command> report_command();
std::unique_ptr<Command> roofline_command();
std::unique_ptr<Command> runs_command();

std::vector<std::unique_ptr<Command>> all_commands() {
  std::vector<std::unique_ptr<Command>> commands;
  for (const auto make : {eval_command, check_command, tune_command, run_command, sweep_command, mcp_command,
                          profile_command, roofline_command, audit_command, problems_command, rejudge_command,
                          export_command, runs_command, report_command, serve_command, doctor_command}) {
    commands.push_back(make());
  }
  return commands;
}

}  // namespace winnow::cli
