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
  commands.push_back(eval_command());
  commands.push_back(check_command());
  commands.push_back(tune_command());
  commands.push_back(run_command());
  commands.push_back(sweep_command());
  commands.push_back(mcp_command());
  commands.push_back(profile_command());
  commands.push_back(roofline_command());
  commands.push_back(audit_command());
  commands.push_back(problems_command());
  commands.push_back(rejudge_command());
  commands.push_back(export_command());
  commands.push_back(runs_command());
  commands.push_back(report_command());
  commands.push_back(serve_command());
  commands.push_back(doctor_command());
  return commands;
}

}  // namespace winnow::cli
