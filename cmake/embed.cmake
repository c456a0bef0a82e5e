# Script behind winnow_embed. The bytes are aligned because the CUDA driver wants its images so.
file(READ ${INPUT} hex HEX)
string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${hex}")
file(WRITE ${OUTPUT} "#include <string_view>
namespace winnow::embedded {
std::string_view ${SYMBOL}() {
  alignas(16) static const char bytes[] = \"${escaped}\";
  return {bytes, sizeof bytes - 1};
}
}
")
