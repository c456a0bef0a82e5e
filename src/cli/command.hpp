// What a subcommand is made of. Only arguments.cpp sees CLI11, which is slow to compile.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/installation.hpp"
#include "base/json_fwd.hpp"
#include "base/names.hpp"

namespace CLI {
class App;
}

namespace winnow::cli {

inline constexpr int kDone = 0;
inline constexpr int kRejected = 1;
inline constexpr int kBadUsage = 2;
inline constexpr int kMachineFailed = 3;
inline constexpr int kInterrupted = 130;

// Binds a command's arguments to its variables. A name without dashes is a positional argument.
class Arguments {
 public:
  Arguments(CLI::App& app, std::function<bool()> parse) : app_(app), parse_(std::move(parse)) {}

  // T is std::string, std::vector<std::string>, int, std::uint64_t or double.
  template <typename T>
  void required(const std::string& name, T& target, const std::string& help);
  template <typename T>
  void option(const std::string& name, T& target, const std::string& help);
  template <typename T>
  void option(const std::string& name, std::optional<T>& target, const std::string& help);
  // An option whose value may be left out. It is then empty.
  void option_or_flag(const std::string& name, std::optional<std::string>& target, const std::string& form,
                      const std::string& help);
  // "--color,!--no-color" makes a pair.
  void flag(const std::string& name, bool& target, const std::string& help);

  template <typename Enum>
  void choice(const std::string& name, Enum& target, const std::string& help) {
    one_of(name, base::all_names<Enum>(), base::name_of(target), help,
           [&target](const std::string& word) { target = *base::from_name<Enum>(word); });
  }

  // Any text, with these forms shown in the help as a choice's are.
  void open_choice(const std::string& name, std::string& target, const std::string& forms,
                   const std::string& help);

  // Fills the variables. False after printing help or the version. Throws UsageError.
  bool parse();

 private:
  void one_of(const std::string& name, const std::vector<std::string>& words, const std::string& initial,
              const std::string& help, const std::function<void(const std::string&)>& assign);
  CLI::App& app_;
  std::function<bool()> parse_;
};

struct Context {
  base::Installation installation;
  bool json = false;  // Every command takes --json.

  // Writes the command's one result to standard output: `document` with --json, and else `text`.
  void print(const Json& document, std::string_view text) const;
  // Writes a line of progress to standard error, safely for a terminal.
  static void progress(std::string_view line);
  // The same, but only for a person at a terminal.
  static void stage(std::string_view name);
};

struct Command {
  // Binds its arguments, parses them and does its work. Returns the exit status. May throw UsageError,
  // MachineError and Cancelled.
  using Run = int(const Context& context, Arguments& arguments);
  std::string name;
  Run* run;
  std::string summary;
  std::string example;
};

// In the order of --help.
std::vector<Command> all_commands();
// Runs the one that `words` name.
int run_named_command(const Context& context, std::vector<std::string> words);

}  // namespace winnow::cli
