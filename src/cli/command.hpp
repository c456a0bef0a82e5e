// What a subcommand is made of. Only arguments.cpp sees CLI11, which is slow to compile.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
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
  explicit Arguments(CLI::App& app) : app_(app) {}

  // T is std::string, std::vector<std::string>, int, std::uint64_t or double.
  template <typename T>
  void required(const std::string& name, T& target, const std::string& help);
  template <typename T>
  void option(const std::string& name, T& target, const std::string& help);
  template <typename T>
  void option(const std::string& name, std::optional<T>& target, const std::string& help);
  // "--color,!--no-color" makes a pair.
  void flag(const std::string& name, bool& target, const std::string& help);

  template <typename Enum>
  void choice(const std::string& name, Enum& target, const std::string& help) {
    one_of(name, base::all_names<Enum>(), base::name_of(target), help,
           [&target](const std::string& word) { target = *base::from_name<Enum>(word); });
  }

 private:
  void one_of(const std::string& name, const std::vector<std::string>& words, const std::string& initial,
              const std::string& help, const std::function<void(const std::string&)>& assign);
  CLI::App& app_;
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

struct Help {
  std::string name;
  std::string summary;
  std::string example;
};

class Command {
 public:
  virtual ~Command() = default;
  virtual Help help() const = 0;
  virtual void declare(Arguments& arguments) = 0;
  // Returns the exit status. May throw UsageError, MachineError and Cancelled.
  virtual int run(const Context& context) = 0;
};

// In the order of --help.
std::vector<std::unique_ptr<Command>> all_commands();

}  // namespace winnow::cli
