#pragma once

#include <span>
#include <string_view>

#include "store/sqlite.hpp"

namespace winnow::store {

// Script N, counted from 1, takes a store from version N - 1 to version N. A new store goes through them all,
// so a script never changes once it is released: add the next file to migrations/ instead.
std::span<const std::string_view> migrations();

// Runs the scripts that the database has not seen, all or none.
// Throws UsageError, and changes nothing, if the database is newer or belongs to another program.
void migrate(Database& database, std::span<const std::string_view> scripts);

}  // namespace winnow::store
