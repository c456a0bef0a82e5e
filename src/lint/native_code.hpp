#pragma once

#include <deque>
#include <unordered_map>

#include "lint/located_text.hpp"
#include "lint/syntax.hpp"

namespace winnow::lint {

struct NativeFunction {
  std::string_view name;
  const Node* definition = nullptr;
  const Node* parameters = nullptr;
  bool is_kernel = false;  // __global__
  bool on_device = false;  // __global__ or __device__

  const Node& body() const { return (*definition)["body"]; }
};

// All the C++ and CUDA of a candidate, as one program.
class NativeCode {
 public:
  explicit NativeCode(const std::vector<LocatedText>& sources);

  const std::deque<NativeFunction>& functions() const { return functions_; }
  const std::vector<const NativeFunction*>& overloads(std::string_view name) const;
  std::size_t size_in_bytes() const { return bytes_; }
  std::optional<int> cut_at_line() const { return cut_at_line_; }

 private:
  void collect_functions(const Node& node);

  std::deque<Tree> trees_;
  std::deque<NativeFunction> functions_;
  std::unordered_map<std::string_view, std::vector<const NativeFunction*>> by_name_;
  std::size_t bytes_ = 0;
  std::optional<int> cut_at_line_;
};

// `sync` for `cg::sync`, `block.sync` and `sync<4>`; empty for what has no name.
std::string_view last_name(const Node& expression);
// The name of the function that a call expression calls; empty for any other node.
std::string_view called_name(const Node& node);
const Node& without_parentheses(const Node& expression);

// What a declarator declares.
struct Declared {
  std::string_view name;
  bool is_pointer = false;
  bool is_reference = false;
  bool is_array = false;
};
Declared declared_by(const Node& declarator);

}  // namespace winnow::lint
