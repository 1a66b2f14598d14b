#include "ledger/database.hpp"

#include <fcntl.h>
#include <sqlite3.h>

#include "base/error.hpp"
#include "base/files.hpp"

namespace rrun {
namespace {

constexpr int kBusyPatienceMs = 60'000;

std::string cure_for(int result) {
  if (result == SQLITE_CORRUPT || result == SQLITE_NOTADB)
    return "Move the file away. `rrun machines` then finds your instances by their tags.";
  return result == SQLITE_BUSY ? "Another process holds it: try again." : "If that disk is full, free some space.";
}

}  // namespace

Database::Database(fs::path file, const Words& migrations)
    : file_(std::move(file)), connection_(nullptr, sqlite3_close) {
  if (!path_exists(file_)) open_file(file_, O_WRONLY | O_CREAT);  // SQLite would make it readable by all
  sqlite3* opened = nullptr;
  const int result = sqlite3_open_v2(file_.c_str(), &opened, SQLITE_OPEN_READWRITE, nullptr);
  connection_.reset(opened);
  check(result);
  sqlite3_busy_timeout(opened, kBusyPatienceMs);
  // Unlike a write-ahead log, a kept journal works on network file systems and needs no new space on a full disk.
  execute("PRAGMA journal_mode = PERSIST; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON");
  if (format_version(migrations.size()) == migrations.size()) return;
  transaction([&] {
    for (std::size_t version = format_version(migrations.size()); version < migrations.size(); ++version)
      execute(migrations[version]);
    execute(fmt::format("PRAGMA user_version = {}", migrations.size()));
  });
}

std::size_t Database::format_version(std::size_t newest_known) {
  const std::size_t version = std::stoul(query("PRAGMA user_version").front());
  if (version > newest_known) {
    throw Error(fmt::format("{} has format version {}, and this rrun knows only up to {}", printable(file_.native()),
                            version, newest_known),
                "Upgrade rrun.");
  }
  return version;
}

void Database::check(int result) const {
  if (result == SQLITE_OK || result == SQLITE_ROW || result == SQLITE_DONE) return;
  throw Error(fmt::format("cannot use the ledger {}: {}", printable(file_.native()), sqlite3_errstr(result)),
              cure_for(result));
}

void Database::execute(const std::string& statements) {
  check(sqlite3_exec(connection_.get(), statements.c_str(), nullptr, nullptr, nullptr));
}

Words Database::query(const std::string& sql, const Words& values) {
  auto& kept = prepared_.try_emplace(sql, nullptr, sqlite3_finalize).first->second;
  sqlite3_stmt* prepared = kept.get();
  if (!kept) {
    check(sqlite3_prepare_v2(connection_.get(), sql.c_str(), -1, &prepared, nullptr));
    kept.reset(prepared);
  }
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> in_use(prepared, sqlite3_reset);
  int position = 0;
  for (const std::string& value : values)
    check(sqlite3_bind_blob64(prepared, ++position, value.data(), value.size(), nullptr));
  Words rows;
  int result = SQLITE_OK;
  while ((result = sqlite3_step(prepared)) == SQLITE_ROW) {
    const auto* bytes = static_cast<const char*>(sqlite3_column_blob(prepared, 0));
    rows.emplace_back(bytes, bytes + sqlite3_column_bytes(prepared, 0));
  }
  check(result);
  return rows;
}

bool Database::is_in_transaction() const { return sqlite3_get_autocommit(connection_.get()) == 0; }

void Database::transaction(const std::function<void()>& body) { between("BEGIN IMMEDIATE", body); }

void Database::between(const char* begin, const std::function<void()>& body) {
  if (is_in_transaction()) return body();
  execute(begin);
  try {
    body();
    execute("COMMIT");
  } catch (...) {
    sqlite3_exec(connection_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
    throw;
  }
}

}  // namespace rrun
