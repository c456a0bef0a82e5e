#include "judge/draws/expectation.hpp"

#include <fmt/format.h>

#include "base/names.hpp"
#include "compare/json.hpp"

namespace winnow::judge {

std::vector<OutputHeader> headers_from_json(const Json& json) {
  std::vector<OutputHeader> headers;
  for (const Json& item : json)
    headers.push_back({item.at("name"), item.at("dtype"), item.at("shape"), item.at("device")});
  return headers;
}

Expectation expectation_from_json(const Json& json) {
  Expectation expectation{
      .signature = signature_from_json(json.at("arguments")),
      .dtypes = json.at("dtypes"),
      .variable_arguments = json.at("variable_arguments"),
      .digest = json.at("digest"),
      .input_bytes = json.at("input_bytes"),
      .exchange_bytes = json.at("exchange_bytes"),
      .structure = json.at("structure"),
      .outputs = headers_from_json(json.at("outputs")),
      .input_layouts = json.at("layouts"),
      .random = json.at("random"),
      .carried = json.at("carried"),
      .inexact_because = base::optional_field<std::string>(json, "inexact_because").value_or(""),
      .seconds = json.at("seconds"),
  };
  for (const Json& item : json.at("targets")) {
    expectation.targets.push_back(
        {item.at("name"), item.at("dtype"), item.at("count"), item.at("bytes"), item.at("scale"),
         *base::from_name<Target::Role>(item.at("role").get<std::string>()), item.value("rank", 0)});
  }
  return expectation;
}

std::string describe(const OutputHeader& header) {
  return fmt::format("{}[{}]", header.dtype, fmt::join(header.shape, ", "));
}

}  // namespace winnow::judge
