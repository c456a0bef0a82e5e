#include "cli/arguments.hpp"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <type_traits>

#include "base/errors.hpp"
#include "base/text.hpp"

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

Command* parse_arguments(const std::vector<std::unique_ptr<Command>>& commands,
                         std::vector<std::string> words) {
  CLI::App app("Turns PyTorch modules into fast kernels, and says whether a kernel is right and how fast.",
               "winnow");
  app.set_version_flag("--version", "winnow " + std::string(base::version()));
  app.require_subcommand(1);
  app.footer("Example:\n  winnow doctor\n  winnow eval softmax candidate.py\n  winnow help eval");
  std::vector<std::string> known;
  for (const auto& command : commands) {
    const Help help = command->help();
    CLI::App& subcommand = *app.add_subcommand(help.name, help.summary);
    std::string footer = "Example:";
    for (const std::string_view line : base::split(help.example, '\n')) footer.append("\n  ").append(line);
    subcommand.footer(footer);
    Arguments arguments(subcommand);
    command->declare(arguments);
    subcommand.add_flag("--json")->description("Print the result as one JSON document");
    known.push_back(help.name);
  }

  if (words.empty()) throw base::UsageError("name a command\n\n" + app.help());
  if (words.front() == "help") {
    words.erase(words.begin());
    words.emplace_back("--help");
  }
  const std::string chosen = words.front();
  const auto position = std::find(known.begin(), known.end(), chosen);
  if (position == known.end() && !chosen.starts_with('-')) {
    throw base::UsageError("there is no command '" + chosen + "'; did you mean '" +
                           base::nearest(chosen, known) + "'?");
  }
  try {
    std::reverse(words.begin(), words.end());  // CLI11 takes them from the back.
    app.parse(words);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return nullptr;
  } catch (const CLI::ParseError& error) {
    const std::string command = position == known.end() ? "" : chosen + " ";
    throw base::UsageError(std::string(error.what()) + "; see winnow " + command + "--help");
  }
  if (position == known.end()) throw base::UsageError("name the command first; see winnow --help");
  return commands[position - known.begin()].get();
}

}  // namespace winnow::cli
