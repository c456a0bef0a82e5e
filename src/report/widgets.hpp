// The parts that pages are made of.
#pragma once

#include <string>
#include <vector>

#include "report/field.hpp"
#include "report/html.hpp"

namespace winnow::report {

struct Cell {
  std::string text;   // Empty shows as a dash, and then `hint` says why.
  Figure key;         // What it sorts by, if not by its text.
  std::string href;   // From the site's root, or an anchor in this page.
  std::string style;  // CSS classes.
  std::string hint;
  std::string mark;  // In small type after the text.
};

// The style for a name in a table: only a long one may break in mid-word.
const char* wrapping_for(std::string_view name);

struct Column {
  std::string label;
  bool numeric = false;
  std::string hint;
};

struct Table {
  std::string id;
  std::string label;  // For screen readers.
  std::vector<Column> columns;
  std::vector<std::vector<Cell>> rows;
  bool sorts = true;
  bool filters = false;

  // Empty without rows. `root` leads from the page to the site's root.
  Html render(std::string_view root = "") const;
};

struct Fact {
  std::string label;
  std::string value;
  std::string why_absent;  // Stands in for an empty value. Without either, the fact is left out.
  std::string note;
  std::string style;
};
// `layout` is the list's CSS class: "cards", "grid" or "rows".
Html facts(std::string_view layout, const std::vector<Fact>& list);

struct Bar {
  std::string label;
  double percent = 0;
};
Html bars(const std::vector<Bar>& list);

// `code_id` is the element that shows the candidate, so that a finding can link to its line.
Html findings_list(Field findings, std::string_view code_id);

struct Link {
  std::string label;
  std::string href;  // From the site's root.
};

struct Page {
  std::string path;  // From the site's root.
  std::string title;
  std::vector<Link> parents;
  std::string label;  // Ends the trail of parents.
  bool live = true;   // Whether a later refresh may change it.
  Html body;

  Html render() const;
};

// "" or "../"
std::string_view root_from(std::string_view path);

}  // namespace winnow::report
