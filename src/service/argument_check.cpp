#include <valijson/adapters/nlohmann_json_adapter.hpp>
#include <valijson/schema_parser.hpp>
#include <valijson/validator.hpp>

#include "base/text.hpp"
#include "service/catalogue.hpp"

namespace winnow::service {

std::optional<std::string> argument_mistake(const Json& schema, Json& arguments) {
  using Adapter = valijson::adapters::NlohmannJsonAdapter;
  // The validator keeps a message for every wrong element, which a huge list must not be able to ask for.
  constexpr std::size_t kMostBytesToExplain = 1 << 18;

  if (!arguments.is_object()) return "the arguments must be a JSON object";
  for (auto at = arguments.begin(); at != arguments.end();) at = at->is_null() ? arguments.erase(at) : ++at;
  valijson::Schema rules;
  valijson::SchemaParser().populateSchema(Adapter(nlohmann::json(schema)), rules);
  valijson::ValidationResults faults;
  const bool explained = base::dump_json(arguments).size() <= kMostBytesToExplain;
  if (valijson::Validator().validate(rules, Adapter(nlohmann::json(arguments)),
                                     explained ? &faults : nullptr))
    return std::nullopt;

  std::string text = "the arguments do not fit. ";
  if (valijson::ValidationResults::Error first; faults.popError(first)) {
    first.context.front() = "arguments";
    text = base::shorten(base::join(first.context, "") + ": " + first.description, 400) + " ";
  }
  Json expected = schema.at("properties");
  for (Json& parameter : expected) parameter.erase("description");
  return text + "The tool's parameters are " + expected.dump();
}

}  // namespace winnow::service
