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

// The library parses the templates, but does not fill them: its data model, a hash map for every value, took
// over a third of a large site's time.
struct Piece {
  mustache::tag_type type;
  std::string text;  // Or the tag's name.
  std::vector<Piece> inside;
};

std::vector<Piece> pieces_of(const mustache::component<std::string>& parent) {
  std::vector<Piece> pieces;
  for (const auto& child : parent.children) {
    if (!child.is_text()) {
      pieces.push_back({child.tag.type, child.tag.name, pieces_of(child)});
    } else if (!pieces.empty() && pieces.back().type == mustache::tag_type::text) {
      pieces.back().text += child.text;
    } else if (!pieces.empty() || !child.is_newline()) {
      pieces.push_back({mustache::tag_type::text, child.text});
    }
  }
  return pieces;
}

const std::vector<Piece>& parsed(std::string_view source) {
  thread_local std::map<const char*, std::vector<Piece>> templates;
  if (const auto found = templates.find(source.data()); found != templates.end()) return found->second;
  mustache::context<std::string> unused;
  mustache::context_internal<std::string> state(unused);
  mustache::component<std::string> root;
  std::string error;
  const mustache::parser<std::string> parser(std::string(base::trim(source)), state, root, error);
  if (!error.empty()) throw std::logic_error("a template of the report: " + error);
  return templates[source.data()] = pieces_of(root);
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

class View::Renderer {
 public:
  std::string markup;

  void fill(const std::vector<Piece>& pieces, const View& view) {
    scopes_.push_back(&view);
    fill(pieces);
    scopes_.pop_back();
  }

 private:
  void fill(const std::vector<Piece>& pieces) {
    for (const Piece& piece : pieces) {
      if (piece.type == mustache::tag_type::text) {
        markup += piece.text;
        continue;
      }
      const Value& value = find(piece.text);
      if (piece.type == mustache::tag_type::section_begin) {
        if (!value.markup.empty()) fill(piece.inside);
        for (const View& item : value.items) fill(piece.inside, item);
      } else if (piece.type == mustache::tag_type::section_begin_inverted) {
        if (value.markup.empty() && value.items.empty()) fill(piece.inside);
      } else {
        markup += value.markup;
      }
    }
  }

  const Value& find(const std::string& key) const {
    for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
      for (auto value = (*scope)->values_.rbegin(); value != (*scope)->values_.rend(); ++value) {
        if (value->key == key) return *value;
      }
    }
    static const Value kUnset;
    return kUnset;
  }

  std::vector<const View*> scopes_;
};

View& View::set(std::string key, std::string_view text) { return add({std::move(key), escape(text)}); }
View& View::set(std::string key, Html html) { return add({std::move(key), std::move(html.markup_)}); }
View& View::set(std::string key, std::vector<View> items) {
  return add({std::move(key), "", std::move(items)});
}

View& View::add(Value value) {
  values_.reserve(4);
  values_.push_back(std::move(value));
  return *this;
}

Html View::render(std::string_view source) const {
  Renderer renderer;
  renderer.fill(parsed(source), *this);
  Html html;
  html.markup_ = std::move(renderer.markup);
  return html;
}

}  // namespace winnow::report
