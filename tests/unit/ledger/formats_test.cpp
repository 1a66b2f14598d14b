// What lets programs of several releases share a ledger.

#include "base/codec.hpp"
#include "control/kept_machines.hpp"
#include "ledger/hashed_form.hpp"
#include "ledger/ledger.hpp"
#include "support.hpp"
#include "target/ec2/plan/records.hpp"

namespace rrun {
namespace {

// Plays a later release, which knows more keys.
class StoredRecord {
 public:
  StoredRecord(const Home& home, std::string table) : database_(home.ledger(), {""}), table_(std::move(table)) {}

  Json read() { return parse_cbor(database_.query("SELECT record FROM " + table_).at(0)); }

  void add(const std::string& pointer) {
    Json record = read();
    record[Json::json_pointer(pointer)] = pointer;
    database_.query(fmt::format("UPDATE {} SET record = ?", table_), {to_cbor(record)});
  }

  std::string at(const std::string& pointer) { return read().value(Json::json_pointer(pointer), "missing"); }

 private:
  Database database_;
  std::string table_;
};

class LaterRelease : public testing::Test {
 protected:
  LaterRelease() {
    ec2::Ec2Record machine;
    machine.id = "a";
    machine.alternatives.emplace_back().type = "first";
    machine.alternatives.emplace_back().type = "second";
    machine.plan.spot_hourly_usd = {{"old zone", 1}};
    machine.bill.open(Charge::Kind::kCompute, 1, now());
    ledger.put({{.id = "a", .machine_id = "a"}, machine.general()});
    ledger.put_member("a", {.number = 1});
  }

  TemporaryFolder folder;
  Home home{folder.path()};
  Ledger ledger{home};
};

TEST_F(LaterRelease, ItsKeysInARunSurviveAtAnyDepth) {
  StoredRecord run(home, "runs");
  const Words pointers = {"/new", "/job/new", "/job/aws/new", "/life/error/new"};
  for (const std::string& pointer : pointers) run.add(pointer);
  ledger.update_run("a", [](RunRecord& changed) { changed.job.name = "renamed"; });
  for (const std::string& pointer : pointers) EXPECT_EQ(run.at(pointer), pointer);
  EXPECT_EQ(ledger.run("a").job.name, "renamed");
}

TEST_F(LaterRelease, ItsKeysInListsStayWithTheirItems) {
  StoredRecord machine(home, "machines");
  machine.add("/alternatives/0/new");
  machine.add("/bill/charges/0/new");
  ledger.update_machine("a", [](MachineRecord& changed) {
    ec2::Ec2Record own = ec2::Ec2Record::of(changed);
    std::swap(own.alternatives[0], own.alternatives[1]);
    own.plan.spot_hourly_usd.clear();
    own.store_in(changed);
    changed.bill.close(Charge::Kind::kCompute, now());
    changed.bill.open(Charge::Kind::kCompute, 2, now());
  });
  EXPECT_EQ((Words{machine.at("/alternatives/0/new"), machine.at("/alternatives/1/new"),
                   machine.at("/bill/charges/0/new"), machine.at("/bill/charges/1/new")}),
            (Words{"missing", "/alternatives/0/new", "/bill/charges/0/new", "missing"}));
  EXPECT_TRUE(ec2::Ec2Record::of(ledger.machine("a")).plan.spot_hourly_usd.empty())
      << "an entry of a map is no unknown key";
}

TEST_F(LaterRelease, ItsKeysInAMemberSurvive) {
  StoredRecord member(home, "members");
  member.add("/job/new");
  ledger.put_member("a", {.number = 1, .state = Member::State::kSkipped});
  EXPECT_EQ(member.at("/job/new"), "/job/new");
}

TEST(StoredHashes, AreThoseOfFormat1) { EXPECT_EQ(reuse_key_of(Job()), "c5c7665f54db3511d797a80d7c8331c8"); }

TEST(StoredHashes, DoNotChangeWithKeysThatCameLater) {
  EXPECT_EQ(hashed_form({.checkpoints = {"step-*"}}), hashed_form({}));
  EXPECT_NE(hashed_form({.outputs = {"step-*"}}), hashed_form({}));
}

}  // namespace
}  // namespace rrun
