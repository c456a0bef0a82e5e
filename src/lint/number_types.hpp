#pragma once

#include "lint/native_code.hpp"

namespace winnow::lint {

// In the order in which arithmetic promotes them.
enum class NumberType { Narrow, Wide, Floating, Unknown };  // Narrow: an integer of at most 32 bits.

NumberType type_named(const Node& type);

// The types of the expressions in a function, as far as its own declarations show them.
class NumberTypes {
 public:
  explicit NumberTypes(const NativeFunction& function);

  NumberType of(const Node& expression) const;

 private:
  struct Name {
    NumberType type;  // Of the elements, for a pointer or an array.
    bool is_pointer;
  };
  void read(const Node& node);
  NumberType derive(const Node& node) const;
  const Name* find(const Node& identifier) const;

  std::unordered_map<std::string_view, Name> names_;
  std::unordered_map<const Node*, NumberType> types_;
};

}  // namespace winnow::lint
