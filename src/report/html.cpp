#include "report/html.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <mustache.hpp>
#include <stdexcept>

#include "base/text.hpp"

namespace winnow::report {
namespace {

namespace mustache = kainjow::mustache;

enum class Byte : unsigned char { Plain, Markup, Unusual };

constexpr auto kByteKinds = [] {
  std::array<Byte, 256> kinds{};
  for (std::size_t byte = 0; byte < kinds.size(); ++byte) {
    if ((byte < ' ' && byte != '\n' && byte != '\t') || byte > '~') kinds[byte] = Byte::Unusual;
  }
  for (const char byte : {'&', '<', '>', '"', '\''}) kinds[byte] = Byte::Markup;
  return kinds;
}();

Byte kind_of(char byte) { return kByteKinds[static_cast<unsigned char>(byte)]; }

const char* entity(char byte) {
  return byte == '&'   ? "&amp;"
         : byte == '<' ? "&lt;"
         : byte == '>' ? "&gt;"
         : byte == '"' ? "&#34;"
                       : "&#39;";
}

// The library changes a template while it renders, so each thread parses its own.
mustache::mustache& parsed(std::string_view source) {
  thread_local std::map<const char*, mustache::mustache> templates;
  if (const auto found = templates.find(source.data()); found != templates.end()) return found->second;
  mustache::mustache fresh{std::string(base::trim(source))};
  if (!fresh.is_valid()) throw std::logic_error("a template of the report: " + fresh.error_message());
  fresh.set_custom_escape([](const std::string& escaped_already) { return escaped_already; });
  return templates.emplace(source.data(), std::move(fresh)).first->second;
}

}  // namespace

std::string escape(std::string_view text) {
  std::string safe;
  safe.reserve(text.size() + text.size() / 8);
  while (!text.empty()) {
    const Byte kind = kind_of(text.front());
    const auto* end = std::find_if(text.begin(), text.end(), [kind](char c) { return kind_of(c) != kind; });
    std::string_view stretch(text.begin(), end);
    text.remove_prefix(stretch.size());
    if (kind == Byte::Plain) {
      safe += stretch;
    } else if (kind == Byte::Markup) {
      for (const char byte : stretch) safe += entity(byte);
    } else {
      if (stretch.ends_with('\r') && text.starts_with('\n')) stretch.remove_suffix(1);
      safe += base::printable(stretch);
    }
  }
  return safe;
}

struct View::Data {
  mustache::data object;
};

View::View() : data_(std::make_unique<Data>()) {}
View::View(View&&) noexcept = default;
View& View::operator=(View&&) noexcept = default;
View::~View() = default;

View& View::set(const char* key, std::string_view text) { return set_markup(key, escape(text)); }
View& View::set(const char* key, const Html& html) { return set_markup(key, html.markup()); }

View& View::set_markup(const char* key, const std::string& markup) {
  data_->object[key] = markup.empty() ? mustache::data(false) : mustache::data(markup);
  return *this;
}

View& View::set(const char* key, const std::vector<View>& items) {
  mustache::data list(mustache::data::type::list);
  for (const View& item : items) list.push_back(item.data_->object);
  data_->object[key] = std::move(list);
  return *this;
}

Html View::render(std::string_view source) const {
  Html html;
  parsed(source).render(data_->object, [&html](const std::string& piece) { html.markup_ += piece; });
  return html;
}

}  // namespace winnow::report
