#include "store/store.hpp"

#include <fmt/core.h>

#include "base/errors.hpp"
#include "base/random.hpp"
#include "base/text.hpp"
#include "store/columns.hpp"
#include "store/schema.hpp"

namespace winnow::store {
namespace {

using Names = std::vector<std::string>;
constexpr const char* kFileName = "runs.sqlite";

// An update rather than a replacement, because SQLite then writes no page of a row that has not changed.
std::string upsert_sql(std::string_view table, const Names& keys, Names others, const Names& columns) {
  others.insert(others.end(), columns.begin(), columns.end());
  Names assignments;
  for (const std::string& name : others) assignments.push_back(fmt::format("{0} = excluded.{0}", name));
  return fmt::format("INSERT INTO {0} ({1}, {2}) VALUES ({3}) ON CONFLICT ({1}) DO UPDATE SET {4}", table,
                     base::join(keys, ", "), base::join(others, ", "),
                     base::join(Names(keys.size() + others.size(), "?"), ", "),
                     base::join(assignments, ", "));
}

template <typename Record, typename Columns>
std::string column_list(Columns columns) {
  return base::join(column_names<Record>(columns), ", ");
}

// Writes the rows that one run has in one table, in order.
class RowWriter {
 public:
  RowWriter(Database& database, const char* table, std::int64_t run)
      : database_(database), table_(table), run_(run) {}

  template <typename Record, typename Columns>
  void write(const Record& record, Columns columns, std::optional<std::int64_t> turn = std::nullopt) {
    if (sql_.empty()) {
      sql_ = upsert_sql(table_, {"run", "position"}, turn ? Names{"turn"} : Names{},
                        column_names<Record>(columns));
    }
    Query query = database_.query(sql_, run_, written_++);
    if (turn) query.bind(*turn);
    columns(record, BindColumn{query});
    query.step();
  }

  void delete_the_rest() {
    database_.query(fmt::format("DELETE FROM {} WHERE run = ? AND position >= ?", table_), run_, written_)
        .step();
  }

 private:
  Database& database_;
  const char* table_;
  std::int64_t run_;
  std::int64_t written_ = 0;
  std::string sql_;
};

std::int64_t write_run(Database& database, const Run& run) {
  static const std::string kSql = upsert_sql("runs", {"id"}, {"stamp"}, column_names<Run>(kRunColumns));
  Query query = database.query(kSql);
  run.id == 0 ? query.bind_null() : query.bind(run.id);
  query.bind(static_cast<std::int64_t>(base::random_seed()));
  kRunColumns(run, BindColumn{query});
  query.step();
  return run.id == 0 ? database.integer("SELECT last_insert_rowid()") : run.id;
}

void write_parts(Database& database, std::int64_t id, const Run& run) {
  RowWriter turns(database, "turns", id);
  RowWriter calls(database, "calls", id);
  RowWriter kernels(database, "kernels", id);
  for (const Turn& turn : run.turns) {
    turns.write(turn, kTurnColumns);
    for (const ToolCall& call : turn.calls) calls.write(call, kCallColumns, &turn - run.turns.data());
  }
  for (const Kernel& kernel : run.kernels) kernels.write(kernel, kKernelColumns);
  for (RowWriter* writer : {&turns, &calls, &kernels}) writer->delete_the_rest();
}

template <typename Columns>
std::optional<Run> read_run(Database& database, std::int64_t id, Columns columns) {
  static const std::string kSql = fmt::format("SELECT {} FROM runs WHERE id = ?", column_list<Run>(columns));
  Query query = database.query(kSql, id);
  if (!query.step()) return std::nullopt;
  Run run;
  run.id = id;
  columns(run, ReadColumn{query});
  return run;
}

template <typename Record, typename Columns>
std::vector<Record> read_rows(Database& database, const char* table, std::int64_t id, Columns columns) {
  static const std::string kList = column_list<Record>(columns);
  Query query =
      database.query(fmt::format("SELECT {} FROM {} WHERE run = ? ORDER BY position", kList, table), id);
  std::vector<Record> records;
  while (query.step()) columns(records.emplace_back(), ReadColumn{query});
  return records;
}

template <typename Columns>
void read_calls(Database& database, Run& run, Columns columns) {
  static const std::string kSql = fmt::format("SELECT turn, {} FROM calls WHERE run = ? ORDER BY position",
                                              column_list<ToolCall>(columns));
  Query query = database.query(kSql, run.id);
  while (query.step()) {
    const auto turn = static_cast<std::size_t>(query.integer());
    if (turn >= run.turns.size()) database.throw_damaged("a tool call belongs to no turn");
    columns(run.turns[turn].calls.emplace_back(), ReadColumn{query});
  }
}

template <typename TurnColumns, typename CallColumns>
std::optional<Run> read_with_parts(Database& database, std::int64_t id, TurnColumns of_turn,
                                   CallColumns of_call) {
  std::optional<Run> run = read_run(database, id, kRunColumns);
  if (!run) return std::nullopt;
  run->turns = read_rows<Turn>(database, "turns", id, of_turn);
  read_calls(database, *run, of_call);
  run->kernels = read_rows<Kernel>(database, "kernels", id, kKernelColumns);
  return run;
}

Totals read_totals(Database& database, std::int64_t id) {
  static const std::string kSql = fmt::format(
      "SELECT count(*), (SELECT count(*) FROM calls WHERE run = ?1), sum({}) FROM turns "
      "WHERE run = ?1",
      base::join(column_names<Totals>(kUsageColumns), " + 0.0), sum("));
  Query query = database.query(kSql, id);  // The sums are in floating point, which cannot fail by overflow.
  query.step();
  Totals totals;
  totals.turns = static_cast<int>(query.integer());
  totals.tool_calls = static_cast<int>(query.integer());
  kUsageColumns(totals, ReadColumn{query});
  return totals;
}

std::optional<std::int64_t> id_of_cell(Database& database, const std::string& name, const std::string& cell) {
  Query query = database.query("SELECT id FROM runs WHERE name = ? AND cell = ? AND cell != ''", name, cell);
  return query.step() ? std::optional(query.integer()) : std::nullopt;
}

base::Path database_file(const base::Path& directory, Store::Open mode) {
  if (directory.empty()) throw base::UsageError("the name of the store's folder is empty");
  if (mode == Store::Open::Existing && !Store::exists(directory)) {
    throw base::UsageError("there is no store in {}; `winnow run` and `winnow sweep` make one",
                           directory.string());
  }
  std::error_code error;
  std::filesystem::create_directories(directory, error);
  if (!error) return directory / kFileName;
  const std::string message =
      fmt::format("cannot make the store {}: {}", directory.string(), error.message());
  if (error == std::errc::no_space_on_device || error == std::errc::io_error) {
    throw base::MachineError(message);
  }
  throw base::UsageError(message);
}

}  // namespace

Store::Store(const base::Path& directory, Open mode)
    : directory_(directory), database_(database_file(directory, mode)) {
  migrate(database_, migrations());
  database_.use_write_ahead_log();
  // With the log, NORMAL loses nothing to a killed process, and only the last saves to a power cut.
  database_.execute("PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON");
}

bool Store::exists(const base::Path& directory) {
  std::error_code error;
  // A folder that cannot be searched may hold a store: opening it then names the cause.
  return std::filesystem::exists(directory / kFileName, error) || error == std::errc::permission_denied;
}

void Store::save(Run& run) {
  const std::lock_guard lock(mutex_);
  Transaction transaction(database_, Transaction::Mode::Write);
  if (const auto holder = id_of_cell(database_, run.name, run.cell); holder && *holder != run.id) {
    throw base::UsageError("run {} already holds the cell '{}' of '{}'", *holder, run.cell, run.name);
  }
  const std::int64_t id = write_run(database_, run);
  write_parts(database_, id, run);
  transaction.commit();
  run.id = id;
}

void Store::remove(std::int64_t id) {
  const std::lock_guard lock(mutex_);
  database_.query("DELETE FROM runs WHERE id = ?", id).step();
}

std::optional<Run> Store::load(std::int64_t id) const {
  const std::lock_guard lock(mutex_);
  const Transaction snapshot(database_, Transaction::Mode::Read);
  return read_with_parts(database_, id, kTurnColumns, kCallColumns);
}

std::optional<Run> Store::load_to_show(std::int64_t id) const {
  const std::lock_guard lock(mutex_);
  const Transaction snapshot(database_, Transaction::Mode::Read);
  return read_with_parts(database_, id, kTurnTextColumns, kCallTextColumns);
}

std::optional<Run> Store::find_cell(const std::string& name, const std::string& cell) const {
  const std::lock_guard lock(mutex_);
  const Transaction snapshot(database_, Transaction::Mode::Read);
  const auto id = id_of_cell(database_, name, cell);
  return id ? read_with_parts(database_, *id, kTurnColumns, kCallColumns) : std::nullopt;
}

std::optional<Outline> Store::outline(std::int64_t id) const {
  const std::lock_guard lock(mutex_);
  const Transaction snapshot(database_, Transaction::Mode::Read);
  std::optional<Run> run = read_run(database_, id, kOutlineColumns);
  if (!run) return std::nullopt;
  return Outline{std::move(*run), read_totals(database_, id)};
}

std::vector<Kernel> Store::kernels(std::int64_t id) const {
  const std::lock_guard lock(mutex_);
  return read_rows<Kernel>(database_, "kernels", id, kKernelColumns);
}

std::vector<Revision> Store::revisions() const {
  const std::lock_guard lock(mutex_);
  Query query = database_.query("SELECT id, stamp FROM runs INDEXED BY run_stamps ORDER BY id");
  std::vector<Revision> found;
  while (query.step()) found.push_back({query.integer(), query.integer()});
  return found;
}

std::vector<std::int64_t> Store::ids() const {
  std::vector<std::int64_t> found;
  for (const Revision& revision : revisions()) found.push_back(revision.id);
  return found;
}

}  // namespace winnow::store
