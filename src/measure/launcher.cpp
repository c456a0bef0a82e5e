#include "measure/launcher.hpp"

#include <execinfo.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <cstdint>

namespace winnow::measure {
namespace {

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> prefixes) {
  return std::any_of(prefixes.begin(), prefixes.end(), [&](auto prefix) { return text.starts_with(prefix); });
}

// dladdr() would also search the library's symbols, of which PyTorch has very many.
std::string_view library_at(const void* code) {
  struct Search {
    std::uintptr_t address;
    std::string_view path;
  } search{reinterpret_cast<std::uintptr_t>(code), {}};
  dl_iterate_phdr(
      [](dl_phdr_info* library, std::size_t /*size*/, void* data) {
        auto& wanted = *static_cast<Search*>(data);
        for (int i = 0; i < library->dlpi_phnum; ++i) {
          const auto& segment = library->dlpi_phdr[i];
          if (segment.p_type == PT_LOAD &&
              wanted.address - library->dlpi_addr - segment.p_vaddr < segment.p_memsz) {
            wanted.path = library->dlpi_name;
            return 1;
          }
        }
        return 0;
      },
      &search);
  return search.path.substr(search.path.rfind('/') + 1);
}

}  // namespace

bool called_by_pytorch() {
  std::array<void*, 48> frames{};
  const int depth = backtrace(frames.data(), frames.size());
  const std::string_view this_library = library_at(frames[0]);
  for (int i = 1; i < depth; ++i) {
    const std::string_view library = library_at(frames[i]);
    if (library == this_library || starts_with_any(library, {"libcu", "libnv", "libnccl"})) continue;
    return starts_with_any(library, {"libtorch", "libc10"});
  }
  return true;  // No credit without evidence.
}

bool is_compiled_by_pytorch(std::string_view kernel) {
  return starts_with_any(
      kernel, {"triton_poi_", "triton_red_", "triton_per_", "triton_tem_", "triton_for_", "triton_spl_"});
}

}  // namespace winnow::measure
