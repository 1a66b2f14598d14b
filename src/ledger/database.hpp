#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "base/fd.hpp"
#include "base/text.hpp"

struct sqlite3;
struct sqlite3_stmt;

namespace rrun {

// One SQLite file that many processes share. One thread uses it.
class Database {
 public:
  // `migrations[n]` takes format version n to n + 1. All that are due run in one transaction.
  Database(fs::path file, const Words& migrations);

  // Runs one statement and returns the first column of each row. Values are bound as blobs, so any bytes will do.
  Words query(const std::string& sql, const Words& values = {});

  // All of `body` takes effect or none, and no other writer comes between its reads and writes. They may nest.
  void transaction(const std::function<void()>& body);
  [[nodiscard]] bool is_in_transaction() const;
  // Takes the lock once for all the reads of `body`. Writers wait meanwhile.
  void while_reading(const std::function<void()>& body) { between("BEGIN DEFERRED", body); }

 private:
  void between(const char* begin, const std::function<void()>& body);
  void execute(const std::string& statements);
  std::size_t format_version(std::size_t newest_known);
  void check(int result) const;

  fs::path file_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_;
  std::map<std::string, std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>> prepared_;
};

}  // namespace rrun
