#include "agent/files/source_cache.hpp"

#include "base/units.hpp"
#include "support.hpp"
#include "sync/snapshot.hpp"

namespace rrun::agent {
namespace {

class SourceCache : public testing::Test {
 protected:
  // Returns how many entries had to be sent.
  std::ptrdiff_t upload(const std::string& key) {
    fs::create_directories(place_);
    source_cache::take(home_, place_, key);
    const Snapshot snapshot(source_, scan_tree(source_, [](const Entry&) { return true; }));
    const Replica work(place_ / "work", place_ / "uploaded");
    const Needs needs = work.reconcile(snapshot.manifest());
    Tree tree(work.tree());
    Batcher batcher([&](const Batch& batch) { unpack(batch, tree); });
    snapshot.send(batcher, needs);
    work.seal(snapshot.manifest(), needs.untouched);
    return std::ranges::count(needs.bytes, '1');
  }

  void end_run() {
    source_cache::keep(home_, place_);
    remove_tree(place_);
  }

  [[nodiscard]] Words cached() const {
    Words keys = each_of(items_in(home_ / "sources"), [](const fs::path& copy) { return copy.filename().native(); });
    std::ranges::sort(keys);
    return keys;
  }

  TemporaryFolder scratch_;
  fs::path source_ = scratch_.path() / "source";
  fs::path home_ = scratch_.path() / "home";
  fs::path place_ = home_ / "runs/a";
};

TEST_F(SourceCache, KeepsNothingThatTheJobWrote) {
  for (const char* name : {"kept", "changed", "deleted"}) put_file(source_ / name, "sent");
  EXPECT_EQ(upload("key"), 3);
  put_file(place_ / "work/changed", "a secret");
  put_file(place_ / "work/out/result", "a secret");
  fs::remove(place_ / "work/deleted");
  end_run();
  EXPECT_EQ(items_in(home_ / "sources/key/work"), std::vector{home_ / "sources/key/work/kept"});
  EXPECT_EQ(upload("key"), 2);
  EXPECT_EQ(content_of(place_ / "work/changed"), "sent");
  EXPECT_EQ(cached(), Words());  // so no other run gets it meanwhile
}

TEST_F(SourceCache, ACopyThatSomebodyHasChangedIsMended) {
  put_file(source_ / "file", "sent");
  upload("key");
  end_run();
  const fs::path file = home_ / "sources/key/work/file";
  const auto time = fs::last_write_time(file);
  pause(20ms);  // a tick of the file clock
  put_file(file, "SENT");
  fs::last_write_time(file, time);
  EXPECT_EQ(upload("key"), 1);
}

TEST_F(SourceCache, IsBoundedInSizeAndAge) {
  put_file(source_ / "file", "");
  const auto run_as = [&](const std::string& key, std::uint64_t size) {
    fs::resize_file(source_ / "file", size);
    upload(key);
    end_run();
    pause(20ms);
  };
  const std::uint64_t room = std::min<std::uint64_t>(2 * kGiB, fs::space(source_).available / 10);
  run_as("a", room * 2 / 5);
  run_as("b", room * 2 / 5);
  run_as("huge", room * 2);
  EXPECT_EQ(cached(), (Words{"a", "b"}));
  run_as("c", room * 2 / 5);
  EXPECT_EQ(cached(), (Words{"b", "c"}));
  fs::last_write_time(home_ / "sources/c/size", fs::file_time_type::clock::now() - 8 * 24h);
  end_run();
  EXPECT_EQ(cached(), Words{"b"});
}

}  // namespace
}  // namespace rrun::agent
