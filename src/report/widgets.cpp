#include "report/widgets.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/installation.hpp"
#include "report/embedded.hpp"
#include "report/format.hpp"

namespace winnow::report {
namespace {

View cell_view(const Cell& cell, const Column& column, std::string_view root) {
  const bool absent = cell.text.empty();
  View view;
  view.set("text", absent ? "—" : cell.text);
  const std::string style = list_of({column.numeric ? "num" : "", absent ? "absent" : "", cell.style}, " ");
  if (!style.empty()) view.set("style", style);
  if (cell.key) view.set("key", fmt::format("{:.9g}", *cell.key));
  if (!cell.href.empty()) view.set("href", around(root, cell.href));
  if (!cell.hint.empty()) view.set("hint", cell.hint);
  if (!cell.mark.empty()) view.set("mark", cell.mark);
  return view;
}

}  // namespace

const char* wrapping_for(std::string_view name) { return name.size() > 24 ? "name" : ""; }

Html Table::render(std::string_view root) const {
  if (rows.empty()) return {};
  std::vector<View> heads;
  for (const Column& column : columns) {
    heads.emplace_back()
        .set("text", column.label)
        .set("head_style", list_of({column.numeric ? "num" : "", wrapping_for(column.label)}, " "))
        .set("hint", column.hint);
  }
  std::vector<View> lines;
  for (const std::vector<Cell>& row : rows) {
    std::vector<View> cells;
    cells.reserve(row.size());
    for (const Cell& cell : row) cells.push_back(cell_view(cell, columns.at(cells.size()), root));
    lines.emplace_back().set("cells", std::move(cells));
  }
  const bool several = rows.size() > 1;
  return View()
      .set("id", id)
      .set("label", label)
      .set("long", rows.size() > 40)  // It scrolls by itself, so that its head stays in view.
      .set("sorts", sorts && several)
      .set("filters", filters && several)
      .set("columns", std::move(heads))
      .set("rows", std::move(lines))
      .render(embedded::report_table_html());
}

Html facts(std::string_view layout, const std::vector<Fact>& list) {
  std::vector<View> items;
  for (const Fact& fact : list) {
    const bool absent = fact.value.empty();
    if (absent && fact.why_absent.empty()) continue;
    items.emplace_back()
        .set("label", fact.label)
        .set("value", absent ? fact.why_absent : fact.value)
        .set("note", absent ? "" : fact.note)
        .set("style", absent ? "absent" : fact.style);
  }
  if (items.empty()) return {};
  return View().set("layout", layout).set("facts", std::move(items)).render(embedded::report_facts_html());
}

Html bars(const std::vector<Bar>& list) {
  if (list.empty()) return {};
  std::vector<View> items;
  for (const Bar& bar : list) {
    items.emplace_back()
        .set("label", bar.label)
        .set("width", fmt::format("{:.1f}", std::clamp(bar.percent, 0.0, 100.0)))
        .set("value", show_percent(bar.percent));
  }
  return View().set("bars", std::move(items)).render(embedded::report_bars_html());
}

Html findings_list(Field findings, std::string_view code_id) {
  std::vector<View> items;
  for (const Field finding : findings.items()) {
    const std::string severity = finding["severity"].text();
    items.emplace_back()
        .set("severity", severity)
        .set("tone", severity == "error"     ? "bad"
                     : severity == "warning" ? "warn"
                                             : "plain")
        .set("code", finding["code"].text())
        .set("message", finding["message"].text())
        .set("line", finding["line"].text())
        .set("remedy", finding["remedy"].text());
  }
  if (items.empty()) return {};
  return View()
      .set("findings", std::move(items))
      .set("code_id", code_id)
      .render(embedded::report_findings_html());
}

std::string_view root_from(std::string_view path) {
  return path.find('/') == std::string_view::npos ? "" : "../";
}

Html Page::render() const {
  std::vector<View> trail;
  for (const Link& parent : parents) trail.emplace_back().set("label", parent.label).set("href", parent.href);
  return View()
      .set("root", root_from(path))
      .set("title", title)
      .set("parents", std::move(trail))
      .set("here", label)
      .set("live", live)
      .set("body", body)
      .set("version", base::version())
      .render(embedded::report_page_html());
}

}  // namespace winnow::report
