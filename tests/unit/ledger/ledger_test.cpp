#include "ledger/ledger.hpp"

#include "ledger/spending.hpp"
#include "support.hpp"

namespace rrun {
namespace {

void add_run(Ledger& ledger, const std::string& id, const std::string& name) {
  ledger.put({{.id = id, .job = {.command = {"\xff\x01"}, .name = name}, .machine_id = id}, {{.id = id}}});
}

TEST(Ledger, FindsRunsByIdNamePrefixAndLast) {
  const TemporaryFolder home;
  Ledger ledger(Home{home.path()});
  add_run(ledger, "abc1", "same");
  add_run(ledger, "abd2", "same");
  add_run(ledger, "xyz3", "abc1");
  const auto id_of = [&](const std::string& reference) { return ledger.find_run(reference).value_or(RunRecord()).id; };
  EXPECT_EQ((Words{id_of("abc1"), id_of("same"), id_of("abd"), id_of("last"), id_of("%"), id_of("' OR 1 --")}),
            (Words{"abc1", "abd2", "abd2", "xyz3", "", ""}));
  EXPECT_TRUE(fails_with("more than one run", [&] { id_of("ab"); }));
  EXPECT_EQ(ledger.run("abc1").job.command, Words{"\xff\x01"});
}

TEST(Ledger, ASetbackDoesNotOutlastItsStage) {
  const TemporaryFolder home;
  Ledger ledger(Home{home.path()});
  add_run(ledger, "abc1", "name");
  ledger.update_run("abc1", [](RunRecord& run) { run.health.setback = {"throttled"}; });
  EXPECT_EQ(ledger.run("abc1").health.setback.message, "throttled");
  EXPECT_FALSE(ledger.record("abc1", {LifecycleEvent::Kind::kAborted, Outcome::kCancelled}).health.setback);
}

TEST(Ledger, AChangeThatFailsLeavesNoTrace) {
  const TemporaryFolder home;
  Ledger ledger(Home{home.path()});
  add_run(ledger, "abc1", "name");
  EXPECT_TRUE(fails_with("no longer in this computer's records", [&] {
    ledger.atomically([&] {
      add_run(ledger, "new", "name");
      ledger.run("none");
    });
  }));
  EXPECT_FALSE(ledger.has_run("new"));
}

TEST(Ledger, ACursorGivesEachChangeOfAMemberOnce) {
  const TemporaryFolder home;
  Ledger ledger(Home{home.path()});
  std::int64_t cursor = 0;
  const auto changed = [&] { return each_of(ledger.changed_members("sweep", cursor), &Member::number); };
  for (const int number : {1, 2}) ledger.put_member("sweep", {number});
  EXPECT_EQ(changed().size(), 2);
  EXPECT_EQ(changed(), std::vector<int>());
  ledger.put_member("sweep", {2});
  EXPECT_EQ(changed(), std::vector{2});
}

TEST(Bill, AnEndThatNobodyCanTellCountsUntilTheLastSignOfLife) {
  const Instant start(1000h);
  Bill bill{.power_off_by = start + 10h};
  bill.open(Charge::Kind::kCompute, 2, start);
  bill.close_unseen(start + 24h);
  for (const Seconds seen : {1h, 3h, 2h}) bill.count_only_until(start + seen);
  EXPECT_EQ(bill.total(start + 24h), 6);
  EXPECT_EQ(bill.most_uncounted(), 14);
  EXPECT_FALSE(bill.is_upper_bound());
}

TEST(Migrations, RunOnceInOrderAndKeepTheData) {
  const TemporaryFolder folder;
  const fs::path file = folder.path() / "db";
  Words migrations = {"CREATE TABLE t (a); INSERT INTO t VALUES ('old')"};
  Database(file, migrations).query("INSERT INTO t VALUES ('user')");
  append(migrations, {"ALTER TABLE t ADD b", "UPDATE t SET b = a || '!'"});
  EXPECT_EQ(Database(file, migrations).query("SELECT b FROM t"), (Words{"old!", "user!"}));
  EXPECT_EQ(Database(file, migrations).query("PRAGMA user_version"), Words{"3"});
}

TEST(Migrations, OneThatFailsChangesNothing) {
  const TemporaryFolder folder;
  const fs::path file = folder.path() / "db";
  const Words first = {"CREATE TABLE t (a); INSERT INTO t VALUES ('old')"};
  Database(file, first).query("SELECT 1");
  EXPECT_THROW(Database(file, {first[0], "DELETE FROM t", "NONSENSE"}), Error);
  EXPECT_EQ(Database(file, first).query("SELECT a FROM t"), Words{"old"});
}

TEST(Migrations, ANewerFormatIsRefused) {
  const TemporaryFolder folder;
  Database(folder.path() / "db", {"SELECT 1", "SELECT 2"}).query("SELECT 1");
  EXPECT_TRUE(fails_with("format version 2", [&] { Database(folder.path() / "db", {"SELECT 1"}); }));
}

TEST(Bill, AKeptMachinesMinimumIsPaidOnce) {
  const Instant start(1000s);
  Bill first;
  first.open(Charge::Kind::kCompute, 3600.0, start);
  const Bill second = first.hand_over(start + 10s);
  EXPECT_DOUBLE_EQ(first.total(start + 20s).value(), 10);
  EXPECT_DOUBLE_EQ(second.total(start + 20s).value(), 50);
  EXPECT_DOUBLE_EQ(second.total(start + 100s).value(), 90);
}

TEST(Spending, TellsAParkedDiskApartAndSplitsAtAnyMoment) {
  const Instant start(1000s);
  Bill bill;
  bill.open(Charge::Kind::kCompute, 10.0, start);
  bill.open(Charge::Kind::kDisk, 1.0, start);
  bill.close(Charge::Kind::kCompute, start + 2h);
  bill.open(Charge::Kind::kCompute, 1.0, start + 5h);
  Spending sum = spending_between(bill, Instant(), start + 3h, start + 6h);
  EXPECT_DOUBLE_EQ(sum.parked_disk, 1);
  sum += spending_between(bill, start + 3h, kNever, start + 6h);
  EXPECT_DOUBLE_EQ(sum.compute.value(), 21);
  EXPECT_DOUBLE_EQ(sum.disk, 3);
  EXPECT_DOUBLE_EQ(sum.parked_disk, 3);
}

TEST(Bill, CountsAMinuteAtLeastAndLearnsTheRealEnd) {
  const Instant start(1000s);
  Bill bill{.power_off_by = start + 2h};
  bill.open(Charge::Kind::kCompute, 60.0, start);
  EXPECT_EQ(bill.total(start + 1s), 1.0);
  bill.close_unseen(start + 10h);
  EXPECT_EQ(bill.total(start + 10h), 120.0);
  EXPECT_TRUE(bill.is_upper_bound());
  bill.learn_end(start + 30min);
  EXPECT_EQ(bill.total(start + 10h), 30.0);
  EXPECT_FALSE(bill.is_upper_bound());
  bill.open(Charge::Kind::kCompute, std::nullopt, start + 11h);
  EXPECT_EQ(bill.total(start + 12h), std::nullopt);
}

}  // namespace
}  // namespace rrun
