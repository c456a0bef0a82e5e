#include "base/errors.hpp"
#include "cli/command.hpp"
#include "service/guides.hpp"

namespace winnow::cli {

int guide_command(const Context& context, Arguments& arguments) {
  std::string topic, language;
  arguments.option("TOPIC", topic, "Prints this guide, with its example");
  arguments.open_choice("--language", language, "triton,cuda", "Prints only the kernel in this language");
  if (!arguments.parse()) return kDone;

  const service::ToolResult guide = service::guide_result(context.installation, topic, language);
  if (!guide.ok()) throw base::UsageError(guide.text);
  context.print(guide.result, guide.text);
  return kDone;
}

}  // namespace winnow::cli
