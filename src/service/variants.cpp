#include "service/variants.hpp"

#include <fmt/core.h>

#include <set>

#include "base/text.hpp"
#include "base/words.hpp"

namespace winnow::service {
namespace {

constexpr std::size_t kMaxConstants = 16;
constexpr std::size_t kMaxValueBytes = 200;
// How far from a name its definition can reach. It keeps the search linear on a file of one long line.
constexpr std::size_t kReach = 256;

enum class Syntax { Macro, Declaration, Assignment };

// Where one definition's value stands.
struct Definition {
  std::size_t start = 0;
  std::size_t end = 0;
  Syntax syntax = Syntax::Macro;
  std::string name;
};

std::vector<std::string_view> words_of(std::string_view text) {
  std::vector<std::string_view> words;
  for (auto at = text.begin(); (at = std::find_if(at, text.end(), base::is_word_character)) != text.end();) {
    const auto end = std::find_if_not(at, text.end(), base::is_word_character);
    words.emplace_back(at, end);
    at = end;
  }
  return words;
}

// `before` is the text of the line before a name.
std::optional<Syntax> syntax_after(std::string_view before) {
  if (base::trim(before).empty()) return Syntax::Assignment;
  if (base::trim(before).ends_with("#define")) return Syntax::Macro;
  const auto words = words_of(before.substr(before.find_last_of(";{}(") + 1));
  const bool constant =
      std::ranges::any_of(words, [](auto word) { return word == "const" || word == "constexpr"; });
  return constant ? std::optional(Syntax::Declaration) : std::nullopt;
}

// Up to a comment, a separator, or the end of the Python string that holds the C++.
std::size_t value_length(std::string_view text, Syntax syntax) {
  const bool python = syntax == Syntax::Assignment;
  if (python && (text.starts_with('"') || text.starts_with('\''))) return text.find(text.front(), 1) + 1;
  int depth = 0;
  std::size_t length = 0;
  for (; length < text.size(); ++length) {
    const char c = text[length];
    const std::string_view rest = text.substr(length);
    if (c == '(' || c == '[' || c == '{') ++depth;
    if ((c == ')' || c == ']' || c == '}') && --depth < 0) break;
    const bool ends = c == ';' || (c == ',' && syntax != Syntax::Macro) ||
                      (python ? c == '#' : c == '"' || c == '\'' || rest.starts_with("\\n"));
    if ((ends && depth == 0) || (!python && (rest.starts_with("//") || rest.starts_with("/*")))) break;
  }
  const std::string_view value = base::trim(text.substr(0, length));
  return depth > 0 || value.ends_with('\\') ? 0 : value.size();  // Else it goes on in the next line.
}

std::optional<Definition> definition_at(std::string_view code, std::string_view name) {
  const auto name_start = static_cast<std::size_t>(name.data() - code.data());
  std::string_view before = code.substr(0, name_start).substr(name_start - std::min(name_start, kReach));
  before.remove_prefix(before.rfind('\n') + 1);
  const std::optional<Syntax> syntax = syntax_after(before);
  if (!syntax) return std::nullopt;

  std::string_view rest = code.substr(name_start + name.size(), kReach);
  rest = rest.substr(0, rest.find('\n'));
  if (syntax == Syntax::Macro) {
    if (rest.starts_with('(')) return std::nullopt;
  } else {
    const std::size_t equals = rest.find('=');
    if (equals == rest.npos || rest.substr(equals).starts_with("==")) return std::nullopt;
    const std::string_view annotation = base::trim(rest.substr(0, equals));
    const bool annotated = annotation.starts_with(':') && annotation.find_first_of(",)") == rest.npos;
    if (!annotation.empty() && !annotated) return std::nullopt;
    rest.remove_prefix(equals + 1);
  }
  rest = base::trim(rest);
  const std::size_t length = value_length(rest, *syntax);
  if (length == 0) return std::nullopt;
  const auto start = static_cast<std::size_t>(rest.data() - code.data());
  return Definition{start, start + length, *syntax, std::string(name)};
}

std::vector<Definition> find_definitions(const std::string& code, const Json& constants) {
  std::vector<Definition> definitions;
  for (const std::string_view word : words_of(code)) {
    const bool inside_value = !definitions.empty() && word.data() < code.data() + definitions.back().end;
    if (inside_value || !constants.contains(std::string(word))) continue;
    if (auto definition = definition_at(code, word)) definitions.push_back(std::move(*definition));
  }
  return definitions;
}

std::string spelling_of(const Json& value, Syntax syntax) {
  if (value.is_boolean() && syntax == Syntax::Assignment) return value == true ? "True" : "False";
  return value.is_string() ? value.get<std::string>() : value.dump();
}

std::string with_values(const std::string& code, const std::vector<Definition>& definitions,
                        const Json& values) {
  std::string rewritten;
  std::size_t done = 0;
  for (const Definition& definition : definitions) {
    rewritten.append(code, done, definition.start - done);
    rewritten += spelling_of(values.at(definition.name), definition.syntax);
    done = definition.end;
    if (rewritten.size() > base::kMaxSourceBytes) break;
  }
  return rewritten.append(code, done);
}

Mistake too_many_variants() {
  return {fmt::format("there are more combinations than the limit of {}", kMaxVariants)};
}

std::optional<Mistake> mistake_in_values(const std::string& name, const Json& values) {
  if (!values.is_array() || values.empty()) return Mistake{name + " needs a list of one value or more"};
  for (const Json& value : values) {
    const std::string text = value.is_string() ? value.get<std::string>() : value.dump();
    if (base::trim(text).empty()) return Mistake{fmt::format("a value of {} is empty", name)};
    if (text.size() > kMaxValueBytes || text.find_first_of("\r\n") != text.npos) {
      return Mistake{fmt::format("each value of {} must be one line of 1 to {} bytes", name, kMaxValueBytes)};
    }
  }
  return std::nullopt;
}

// As the keys of an object.
base::Result<Json, Mistake> names_in(const Json& constants) {
  const Mistake wrong_count{
      fmt::format("name 1 to {} constants, each with the values to try", kMaxConstants)};
  if (constants.empty()) return wrong_count;
  Json names = Json::object();
  for (const auto& constant : constants.items()) {
    for (const std::string_view name : base::split(constant.key(), '/')) {
      if (!base::is_identifier(name)) {
        return Mistake{fmt::format("'{}' is not a name, nor names with only / between them",
                                   base::shorten(constant.key(), 80))};
      }
      if (!names.emplace(std::string(name), nullptr).second)
        return Mistake{fmt::format("{} is named twice", base::shorten(name, 80))};
      if (names.size() > kMaxConstants) return wrong_count;
    }
  }
  return names;
}

// The choices for one key of `constants`, each with a value for every name in that key.
base::Result<std::vector<Json>, Mistake> choices_of(const std::string& key, const Json& values) {
  const std::vector<std::string_view> names = base::split(key, '/');
  const std::string shown = base::shorten(key, 80);
  if (auto mistake = mistake_in_values(shown, values)) return *mistake;
  if (values.size() > kMaxVariants) return too_many_variants();
  std::vector<Json> choices;
  std::set<std::string> seen;  // As text, since 2 and 2.0 are other code.
  for (const Json& value : values) {
    if (!seen.insert(base::dump_json(value)).second) continue;
    if (names.size() == 1) {
      choices.push_back({{key, value}});
      continue;
    }
    const std::string text = value.is_string() ? value.get<std::string>() : "";
    const std::vector<std::string_view> parts = base::split(text, '/');
    if (parts.size() != names.size() ||
        std::ranges::any_of(parts, [](auto part) { return base::trim(part).empty(); }))
      return Mistake{fmt::format("each value of {} needs {} parts with / between them", shown, names.size())};
    Json& choice = choices.emplace_back();
    for (std::size_t i = 0; i < names.size(); ++i) choice[std::string(names[i])] = value_from_text(parts[i]);
  }
  return choices;
}

}  // namespace

Json value_from_text(std::string_view text) {
  const auto value = base::parse_json(text);
  return value && (value->is_number() || value->is_boolean()) && value->dump() == text ? *value : Json(text);
}

base::Result<std::vector<Variant>, Mistake> make_variants(const std::string& code, const Json& constants) {
  const auto names = names_in(constants);
  if (!names) return names.error();
  const std::vector<Definition> definitions = find_definitions(code, *names);
  for (const auto& name : names->items()) {
    if (std::ranges::none_of(definitions, [&](auto& one) { return one.name == name.key(); })) {
      return Mistake{fmt::format(
          "the kernel does not define {0}; write `#define {0} 1`, `constexpr int {0} = 1;` or `{0} = 1`",
          base::shorten(name.key(), 80))};
    }
  }
  std::vector<Variant> variants(1, Variant{Json::object()});
  for (const auto& constant : constants.items()) {
    const auto choices = choices_of(constant.key(), constant.value());
    if (!choices) return choices.error();
    if (variants.size() * choices->size() > kMaxVariants) return too_many_variants();
    std::vector<Variant> extended;
    for (const Variant& variant : variants) {
      for (const Json& choice : *choices) extended.emplace_back(variant).constants.update(choice);
    }
    variants = std::move(extended);
  }
  for (Variant& variant : variants) {
    variant.code = with_values(code, definitions, variant.constants);
    if (variant.code.size() > base::kMaxSourceBytes)
      return Mistake{"a variant is larger than the limit of 4 MiB"};
  }
  return variants;
}

}  // namespace winnow::service
