// The part of the light headers that is written for each extension. See include/light/config.h.
#pragma once

#include <vector>

#include "compile/torch_headers.hpp"
#include "compile/words.hpp"

namespace winnow::compile {

enum class Breadth {
  Narrow,  // What the extension's words call for.
  Wide,    // Every standard and CUDA header that PyTorch's headers would have brought along.
};

std::vector<File> generate_headers(const Words& words, const TorchHeaders& torch, Breadth breadth);

}  // namespace winnow::compile
