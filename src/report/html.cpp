#include "report/html.hpp"

#include <map>
#include <mustache.hpp>
#include <stdexcept>

#include "base/text.hpp"
#include "base/words.hpp"

namespace winnow::report {
namespace {

namespace mustache = kainjow::mustache;

// One for each thread, since rendering is not const.
mustache::mustache& parsed(std::string_view source) {
  thread_local std::map<const char*, mustache::mustache> templates;
  if (const auto found = templates.find(source.data()); found != templates.end()) return found->second;
  mustache::mustache fresh{std::string(base::trim(source))};
  if (!fresh.is_valid()) throw std::logic_error("a template of the report: " + fresh.error_message());
  fresh.set_custom_escape([](const std::string& markup) { return markup; });  // A view holds only markup.
  return templates.emplace(source.data(), std::move(fresh)).first->second;
}

}  // namespace

std::string escape(std::string_view text) {
  // The library's html_escape copies byte by byte, which is slow on megabytes of code.
  std::string safe = base::printable(base::replace_all(text, "\r\n", "\n"));
  for (const auto& [sign, entity] :
       {std::pair{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&#34;"}, {"'", "&#39;"}}) {
    if (base::contains(safe, sign)) safe = base::replace_all(safe, sign, entity);
  }
  return safe;
}

struct View::Data : mustache::data {
  explicit Data(const View& view) {
    for (const Value& value : view.values_) {
      (*this)[value.key] = value.markup.empty() ? list_of(value.items) : mustache::data(value.markup);
    }
  }

  static mustache::data list_of(const std::vector<View>& views) {
    if (views.empty()) return false;
    mustache::data list(type::list);
    // The library's own push_back would copy each item with all that it holds.
    auto& items = const_cast<mustache::list&>(list.list_value());
    items.reserve(views.size());
    for (const View& view : views) items.push_back(Data(view));
    return list;
  }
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
  Html html;
  const mustache::mustache::render_handler append = [&html](const std::string& part) {
    html.markup_ += part;
  };
  parsed(source).render(Data(*this), append);
  return html;
}

}  // namespace winnow::report
