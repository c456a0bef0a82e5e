#include "store/schema.hpp"

#include <fmt/core.h>

#include <array>

#include "base/errors.hpp"

namespace winnow::embedded {
std::string_view store_migration_1();
}

namespace winnow::store {
namespace {

constexpr std::int64_t kApplicationId = 0x776E6E77;  // "wnnw"

std::size_t checked_version(Database& database, std::size_t newest) {
  const std::int64_t version = database.integer("PRAGMA user_version");
  const bool blank = version == 0 && database.integer("SELECT count(*) FROM sqlite_master") == 0;
  if (version < 0 || (!blank && database.integer("PRAGMA application_id") != kApplicationId)) {
    database.throw_damaged("it is another program's database");
  }
  if (static_cast<std::size_t>(version) > newest) {
    throw base::UsageError(
        "the store {} has format version {}, and this winnow reads versions up to {}: "
        "upgrade winnow, or use another --store",
        database.file().string(), version, newest);
  }
  return version;
}

}  // namespace

std::span<const std::string_view> migrations() {
  static const std::array kScripts{embedded::store_migration_1()};
  return kScripts;
}

void migrate(Database& database, std::span<const std::string_view> scripts) {
  {
    const Transaction reading(database, Transaction::Mode::Read);
    if (checked_version(database, scripts.size()) == scripts.size()) return;
  }
  Transaction writing(database, Transaction::Mode::Write);
  // Another process may have got there first.
  for (const std::string_view script : scripts.subspan(checked_version(database, scripts.size()))) {
    database.execute(std::string(script));
  }
  database.execute(
      fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}", kApplicationId, scripts.size()));
  writing.commit();
}

}  // namespace winnow::store
