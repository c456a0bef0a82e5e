// Scores as cards, tables and the fast_p curve.
#pragma once

#include "report/entry.hpp"

namespace winnow::report {

// The runs behind one row of a table or one curve.
struct Group {
  std::vector<Cell> labels;
  Entries entries;
};

struct Grouping {
  std::vector<Column> columns;  // One for each label.
  std::vector<Group> groups;
};

// Splits each group further by level.
Grouping with_levels(const Grouping& grouping);
Grouping with_sound_problems_only(Grouping grouping);

Html score_cards(const Entries& entries);
Table score_table(std::string id, const Grouping& grouping);
// A row for each reason and a column for each group.
Table rejection_table(const Grouping& grouping);
// Empty if no run is correct.
Html fast_curve(const Grouping& grouping);

}  // namespace winnow::report
