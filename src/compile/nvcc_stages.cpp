#include "compile/nvcc_stages.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "compile/words.hpp"

namespace winnow::compile {

std::optional<NvccStages> split_nvcc_stages(std::string_view dry_run, std::string_view module_id_file) {
  constexpr std::string_view kMark = "#$ ", kInventsId = " --gen_module_id_file";
  std::string preamble = "set -e\n";
  Strings commands;
  for (std::string_view line : base::split(base::trim(dry_run), '\n')) {
    if (!line.starts_with(kMark)) return std::nullopt;
    line.remove_prefix(kMark.size());
    const std::size_t equals = line.find('=');
    if (equals == std::string_view::npos || !is_identifier(line.substr(0, equals))) {
      commands.push_back(fmt::format("{}\n", line));
    } else if (contains(line, "'")) {
      return std::nullopt;
    } else {
      preamble += fmt::format("export '{}'\n", line);
    }
  }

  // Each half preprocesses for itself. Releases differ in which half comes first.
  const auto position = [&commands](std::string_view part) {
    const auto has = [part](const std::string& command) { return contains(command, part); };
    return std::ranges::count_if(commands, has) == 1
               ? static_cast<std::size_t>(std::ranges::find_if(commands, has) - commands.begin())
               : std::string::npos;
  };
  constexpr std::size_t kUsualCount = 7;
  const std::size_t host = position("cudafe++ "), device = position("cicc\" "),
                    inventor = position(kInventsId);
  const std::size_t host_input = host - 1, last = kUsualCount - 1;
  const std::string id_option = fmt::format("--module_id_file_name \"{}\"", module_id_file);
  if (commands.size() != kUsualCount || host_input >= last - 1 || device >= last || inventor >= last ||
      !contains(commands[host_input], ".cpp4.ii\"") || !contains(commands[host], id_option) ||
      !contains(commands[device], id_option) || !contains(commands[last], " -c ")) {
    return std::nullopt;
  }
  commands[inventor].erase(commands[inventor].find(kInventsId), kInventsId.size());

  NvccStages stages{preamble, preamble, preamble + commands[last]};
  for (std::size_t i = 0; i < last; ++i)
    (i == host || i == host_input ? stages.host : stages.device) += commands[i];
  return stages;
}

}  // namespace winnow::compile
