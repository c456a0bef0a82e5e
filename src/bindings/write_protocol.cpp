// A step of the build: writes the workers' protocol.py from protocol.hpp, so that each message is declared
// once.
#include <cxxabi.h>
#include <fmt/core.h>

#include <cctype>
#include <iostream>
#include <memory>

#include "base/files.hpp"
#include "base/json_fields.hpp"
#include "base/text.hpp"
#include "judge/workers/protocol.hpp"

namespace winnow::bindings {
namespace {

constexpr std::string_view kStart =
    R"("""The build wrote this from src/judge/workers/protocol.hpp, which explains each message."""

from typing import Any, Literal, TypedDict

from winnow.worker.operation import Operation

)";

// Without its namespaces: winnow::judge::Fault::Stage is FaultStage.
std::string python_name(const std::type_info& type) {
  const std::unique_ptr<char, void (*)(void*)> full(
      abi::__cxa_demangle(type.name(), nullptr, nullptr, nullptr), std::free);
  std::string name;
  for (const std::string_view part : base::split(full.get(), ':')) {
    if (!part.empty() && std::isupper(part.front()) != 0) name += part;
  }
  return name;
}

std::string in_quotes(std::string_view text) { return fmt::format("\"{}\"", text); }

class Module {
 public:
  template <typename Request>
  void add_operation() {
    std::string constant = Request::kName;
    for (char& letter : constant) letter = static_cast<char>(std::toupper(letter));
    std::string arguments = in_quotes(Request::kName);
    if constexpr (requires { Request::kModule; }) arguments += ", " + in_quotes(Request::kModule);
    const std::string request = annotation<Request>();
    const std::string reply = annotation<typename Request::Reply>();
    text_ += fmt::format("{} = Operation[{}, {}]({})\n", constant, request, reply, arguments);
    operations_.push_back(fmt::format("{}: {}", in_quotes(Request::kName), constant));
  }

  std::string text() const {
    return fmt::format("{}{}OPERATIONS: dict[str, Operation[Any, Any]] = {{{}}}\n", kStart, text_,
                       base::join(operations_, ", "));
  }

 private:
  // Whatever it names is defined first.
  template <typename T>
  std::string annotation() {
    if constexpr (std::is_same_v<T, Json>) {
      return "Any";
    } else if constexpr (base::IsText<T>) {
      return "str";
    } else if constexpr (std::is_arithmetic_v<T>) {
      return std::is_same_v<T, bool> ? "bool" : std::is_integral_v<T> ? "int" : "float";
    } else if constexpr (std::is_enum_v<T>) {
      return define(typeid(T), fmt::format("Literal[\"{}\"]", base::join(base::all_names<T>(), "\", \"")));
    } else if constexpr (requires(T value) { value.json_value(); }) {
      return annotation<std::remove_cvref_t<decltype(T{}.json_value())>>();
    } else if constexpr (base::HasFields<T>) {
      return record<T>();
    } else if constexpr (base::IsOptional<T>) {
      return annotation<typename T::value_type>() + " | None";
    } else if constexpr (base::IsMap<T>) {
      return fmt::format("dict[str, {}]", annotation<typename T::mapped_type>());
    } else if constexpr (base::IsTuple<T>) {
      const auto items = [&]<typename... Items>(const Items&...) {
        return std::vector{annotation<Items>()...};
      };
      return fmt::format("tuple[{}]", base::join(std::apply(items, T{}), ", "));
    } else {
      return fmt::format("list[{}]", annotation<typename T::value_type>());
    }
  }

  // Not as a class, since a field may be called "from".
  template <typename T>
  std::string record() {
    std::vector<std::string> fields;
    T{}.each_field([&]<typename Field>(std::string_view name, const Field& /*value*/) {
      fields.push_back(fmt::format("{}: {}", in_quotes(name), annotation<Field>()));
    });
    return define(typeid(T), fmt::format("TypedDict({}, {{{}}})", in_quotes(python_name(typeid(T))),
                                         base::join(fields, ", ")));
  }

  std::string define(const std::type_info& type, const std::string& value) {
    std::string name = python_name(type);
    const auto [known, is_new] = values_.emplace(name, value);
    if (known->second != value) throw base::UsageError("two types of the protocol are called " + name);
    if (is_new) text_ += fmt::format("{} = {}\n", name, value);
    return name;
  }

  std::map<std::string, std::string> values_;
  std::string text_;
  std::vector<std::string> operations_;
};

}  // namespace
}  // namespace winnow::bindings

int main(int count, char** arguments) {
  if (count != 2) return 2;
  try {
    winnow::bindings::Module module;
    std::apply([&]<typename... Requests>(const Requests&...) { (module.add_operation<Requests>(), ...); },
               winnow::judge::protocol::Requests{});
    winnow::base::write_file_atomically(arguments[1], module.text());
  } catch (const winnow::base::Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
