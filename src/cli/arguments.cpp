#include <CLI/CLI.hpp>
#include <algorithm>
#include <type_traits>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "base/words.hpp"
#include "cli/command.hpp"

namespace winnow::cli {

template <typename T>
void Arguments::required(const std::string& name, T& target, const std::string& help) {
  app_.add_option(name, target, help)->required();
}

template <typename T>
void Arguments::option(const std::string& name, T& target, const std::string& help) {
  CLI::Option* added = app_.add_option(name, target, help);
  if constexpr (std::is_same_v<T, std::vector<std::string>>) {
    if (name.starts_with('-')) added->allow_extra_args(false);  // It would swallow the positional arguments.
  } else {
    added->capture_default_str();
  }
}

template <typename T>
void Arguments::option(const std::string& name, std::optional<T>& target, const std::string& help) {
  CLI::Option* added = app_.add_option_function<T>(
      name, [&target](const T& value) { target = value; }, help);
  if constexpr (std::is_unsigned_v<T>) added->check(CLI::NonNegativeNumber);
}

#define WINNOW_ARGUMENT_TYPE(T)                                                                        \
  template void Arguments::required(const std::string&, std::type_identity_t<T>&, const std::string&); \
  template void Arguments::option(const std::string&, std::type_identity_t<T>&, const std::string&);   \
  template void Arguments::option(const std::string&, std::optional<T>&, const std::string&);
WINNOW_ARGUMENT_TYPE(std::string)
WINNOW_ARGUMENT_TYPE(std::vector<std::string>)
WINNOW_ARGUMENT_TYPE(int)
WINNOW_ARGUMENT_TYPE(std::uint64_t)
WINNOW_ARGUMENT_TYPE(double)
#undef WINNOW_ARGUMENT_TYPE

void Arguments::option_or_flag(const std::string& name, std::optional<std::string>& target,
                               const std::string& form, const std::string& help) {
  app_.add_option_function<std::string>(
          name, [&target](const std::string& value) { target = value; }, help)
      ->expected(0, 1)
      ->type_name(form);
}

void Arguments::flag(const std::string& name, bool& target, const std::string& help) {
  app_.add_flag(name, target, help);
}

void Arguments::one_of(const std::string& name, const std::vector<std::string>& words,
                       const std::string& initial, const std::string& help,
                       const std::function<void(const std::string&)>& assign) {
  app_.add_option_function<std::string>(name, assign, help)
      ->check(CLI::IsMember(words))
      ->default_str(initial);
}

void Arguments::open_choice(const std::string& name, std::string& target, const std::string& forms,
                            const std::string& help) {
  app_.add_option(name, target, help)->type_name("TEXT:{" + forms + "}")->capture_default_str();
}

bool Arguments::parse() {
  app_.add_flag("--json")->description("Print the result as one JSON document");
  return parse_();
}

int run_named_command(const Context& context, std::vector<std::string> words) {
  CLI::App app("Turns PyTorch modules into fast kernels, and says whether a kernel is right and how fast.",
               "winnow");
  app.set_version_flag("--version", "winnow " + std::string(base::version()));
  app.require_subcommand(1);
  app.footer("Example:\n  winnow doctor\n  winnow eval softmax candidate.py\n  winnow help eval");
  std::vector<std::string> known;
  const std::vector<Command> commands = all_commands();
  for (const Command& command : commands) {
    app.add_subcommand(command.name, command.summary)
        ->footer("Example:\n  " + base::replace_all(command.example, "\n", "\n  "));
    known.push_back(command.name);
  }

  if (words.empty()) throw base::UsageError("name a command\n\n" + app.help());
  if (words.front() == "help") {
    words.erase(words.begin());
    words.emplace_back("--help");
  }
  const std::string chosen = words.front();
  const auto named = std::ranges::find_first_of(words, known);
  const auto command =
      named == words.end() ? commands.end() : std::ranges::find(commands, *named, &Command::name);
  const bool comes_first = named == words.begin();
  if (!comes_first && !chosen.starts_with('-')) {
    throw base::UsageError("there is no command '{}'; did you mean '{}'?", chosen,
                           base::nearest(chosen, known));
  }
  const auto parse = [&] {
    try {
      std::ranges::reverse(words);  // CLI11 takes them from the back.
      app.parse(words);
    } catch (const CLI::Success& request) {
      app.exit(request);
      return false;
    } catch (const CLI::ParseError& error) {
      throw base::UsageError("{}; see winnow {}--help", error.what(), comes_first ? chosen + " " : "");
    }
    if (!comes_first) throw base::UsageError("name the command first; see winnow --help");
    return true;
  };
  if (command == commands.end()) {
    parse();  // Help, the version, or an error.
    return kDone;
  }
  Arguments arguments(*app.get_subcommand(command->name), parse);
  return command->run(context, arguments);
}

}  // namespace winnow::cli
