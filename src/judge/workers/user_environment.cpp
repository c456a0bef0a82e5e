#include "judge/workers/user_environment.hpp"

#include <unistd.h>

#include "base/json.hpp"

namespace winnow::judge {

Json user_environment() {
  Json variables = Json::object();
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const std::size_t equals = text.find('=');
    if (equals > 0 && equals != std::string_view::npos && !text.starts_with("PATH=")) {
      variables[std::string(text.substr(0, equals))] = text.substr(equals + 1);
    }
  }
  return variables;
}

}  // namespace winnow::judge
