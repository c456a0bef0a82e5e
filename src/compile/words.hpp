// A quick look at C++ text, short of parsing it. It guides guesses: a wrong one costs time, not correctness.
#pragma once

#include <functional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/words.hpp"
#include "compile/request.hpp"

namespace winnow::compile {

using base::contains, base::is_among, base::is_digit, base::is_identifier, base::is_word_character,
    base::leading_number;

struct Token {
  std::string_view text;  // A word, a number, "::", "->" or one other character.
  int line;
};

// Leaves out comments and literal strings and characters.
std::vector<Token> tokenize(std::string_view text);

using WordSet = std::set<std::string, std::less<>>;

struct Words {
  WordSet all;
  WordSet called;                    // f(
  WordSet methods;                   // x.f(
  WordSet scoped;                    // any::name
  WordSet torch_scoped;              // torch::name or at::name
  WordSet opened;                    // using namespace name
  bool includes_torch_cuda = false;  // <ATen/cuda/...> or <c10/cuda/...>
  bool uses_extension_name = false;  // TORCH_EXTENSION_NAME, other than to name the module

  void add(std::string_view text);
  bool opens_torch() const {
    return opened.contains("torch") || opened.contains("at") || opened.contains("c10");
  }
};

Words words_of(const Request& request);

// Whether that line is inside a __global__ or __device__ function.
bool is_device_code(std::string_view text, int line);

}  // namespace winnow::compile
