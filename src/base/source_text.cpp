#include "base/source_text.hpp"

#include "base/errors.hpp"
#include "base/text_decoder.hpp"
#include "base/words.hpp"

namespace winnow::base {

std::string decode_text(std::string_view name, std::string_view bytes) {
  try {
    const std::string text = as_utf8(bytes);
    if (text.find('\0') != std::string::npos) throw UsageError("is not text");
    return replace_all(replace_all(text, "\r\n", "\n"), "\r", "\n");
  } catch (const UsageError& error) {
    throw UsageError("{} {}; save it as UTF-8", name, error.what());
  }
}

Source located(Source source) {
  std::error_code ignored;
  if (source.folder.empty() && std::filesystem::is_regular_file(source.name, ignored))
    source.folder = std::filesystem::canonical(source.name, ignored).parent_path();
  return source;
}

}  // namespace winnow::base
