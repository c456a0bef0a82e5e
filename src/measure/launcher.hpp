// Who launched a piece of GPU work: the candidate's own code, or one of PyTorch's operators.
#pragma once

#include <string_view>

namespace winnow::measure {

// Call it inside a CUDA call. Whether the nearest caller outside NVIDIA's libraries is PyTorch. So cuBLAS is
// the candidate's where its extension calls it, and PyTorch's where torch.matmul does.
bool called_by_pytorch();

// Whether torch.compile wrote the kernel of that name.
bool is_compiled_by_pytorch(std::string_view kernel);

}  // namespace winnow::measure
