// Tables with a row for each run or each problem.
#pragma once

#include "report/entry.hpp"

namespace winnow::report {

Cell link_cell(const Link& link, std::string mark = "");
Cell model_cell(const Entry& entry);

// Of the problem, level, sweep, model and device, a column is left out if all the runs agree on it, except
// for the one that the page is a list of.
enum class ListOf { Problems, Models, Both };
Table runs_table(const Entries& entries, ListOf subject);
// Each cell is the best of that model's runs of that problem.
Table problems_by_model(const Entries& entries);
Table problems_table(const Entries& entries);

}  // namespace winnow::report
