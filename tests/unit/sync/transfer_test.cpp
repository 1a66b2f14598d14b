#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <algorithm>

#include "agent/files/results.hpp"
#include "support.hpp"
#include "sync/batch.hpp"
#include "sync/checkpoints.hpp"
#include "sync/git_listing.hpp"
#include "sync/replica.hpp"
#include "sync/results_folder.hpp"
#include "sync/snapshot.hpp"
#include "sync/two_way.hpp"

namespace rrun {
namespace {

Manifest scan_all(const fs::path& root) {
  return scan_tree(root, [](const Entry&) { return true; });
}

// All that must survive a transfer.
Words fingerprint(const fs::path& root) {
  Words lines;
  for (const Entry& entry : scan_all(root)) {
    const std::size_t content = entry.is_file() ? std::hash<std::string>()(content_of(root / entry.path)) : 0;
    lines.push_back(
        fmt::format("{} {:o} {} {} {}", entry.path, entry.mode, entry.modified_ns, entry.link_target, content));
  }
  return lines;
}

std::string any_name() {
  const auto bytes = rc::gen::resize(12, rc::gen::nonEmpty<std::string>());
  return *rc::gen::suchThat(bytes, [](const std::string& name) { return is_safe_path(name) && !contains(name, "/"); });
}

void grow_any_tree(const fs::path& folder, int depth) {
  for (int count = *rc::gen::inRange(0, 6); count > 0; --count) {
    const fs::path path = folder / any_name();
    if (path_exists(path)) continue;
    const int kind = *rc::gen::resize(100, rc::gen::inRange(0, 10));
    if (kind == 0) {
      fs::create_symlink(*rc::gen::element<std::string>("/etc/passwd", "../..", "dangling"), path);
      continue;
    }
    if (kind <= 3 && depth < 3) {
      fs::create_directory(path);
      grow_any_tree(path, depth + 1);
    } else {
      put_file(path, *rc::gen::string<std::string>() + std::string(kind == 9 ? Batcher::kBatchBytes + 7 : 0, 'x'));
    }
    fs::permissions(path, static_cast<fs::perms>(*rc::gen::element(0755, 0700, 0555, 0777)));
  }
}

class LinkBreaks : public std::exception {};

RC_GTEST_PROP(Upload, AnyTreeArrivesEqualWhereverTheLinkBreaks, ()) {
  const TemporaryFolder scratch;
  const fs::path source = scratch.path() / "source";
  fs::create_directory(source);
  grow_any_tree(source, 0);
  Snapshot::capture(source, scan_all(source), scratch.path() / "snapshot", {});
  const Snapshot snapshot(source, scratch.path() / "snapshot");
  Tree target(scratch.path() / "target");
  const Replica replica(target.root(), scratch.path() / "record");
  int batches_left = *rc::gen::inRange(0, 4);
  const auto receive = [&](const Batch& batch) {
    unpack(batch, target);
    if (batches_left-- == 0) throw LinkBreaks();
  };
  try {
    Batcher first(receive);
    snapshot.send(first, replica.reconcile(snapshot.manifest()));
  } catch (const LinkBreaks&) {
    Batcher second(receive);
    snapshot.send(second, replica.reconcile(snapshot.manifest()));
  }
  RC_ASSERT(fingerprint(target.root()) == fingerprint(source));
}

// Returns how many entries had to be sent.
std::ptrdiff_t upload(const fs::path& source, const fs::path& snapshot_folder, const fs::path& earlier,
                      const Replica& replica) {
  Snapshot::capture(source, scan_all(source), snapshot_folder, {}, earlier);
  const Snapshot snapshot(source, snapshot_folder);
  const Needs needs = replica.reconcile(snapshot.manifest());
  Tree tree(replica.tree());
  Batcher batcher([&](const Batch& batch) { unpack(batch, tree); });
  snapshot.send(batcher, needs);
  replica.seal(snapshot.manifest());
  return std::ranges::count(needs.bytes, '1');
}

void meddle_with(const fs::path& root) {
  for (const Entry& entry : scan_all(root)) {
    const fs::path path = root / entry.path;
    const int fate = *rc::gen::resize(100, rc::gen::inRange(0, 6));
    if (fate == 0) remove_tree(path);
    if (fate != 1 || !entry.is_file() || !path_exists(path)) continue;
    const auto time = fs::last_write_time(path);
    put_file(path, std::string(entry.size, '?'));
    fs::last_write_time(path, time);  // so that only its ctime tells
  }
  put_file(root / "left-over" / "file", "x");
}

RC_GTEST_PROP(Upload, AKeptFolderBecomesEqualWhateverBothSidesDid, ()) {
  const TemporaryFolder scratch;
  const fs::path source = scratch.path() / "source";
  const Replica replica(scratch.path() / "target", scratch.path() / "record");
  fs::create_directory(source);
  grow_any_tree(source, 0);
  upload(source, scratch.path() / "first", {}, replica);
  pause(12ms);  // one tick of the file clock
  meddle_with(source);
  meddle_with(replica.tree());
  upload(source, scratch.path() / "second", scratch.path() / "first", replica);
  RC_ASSERT(fingerprint(replica.tree()) == fingerprint(source));
  RC_ASSERT(upload(source, scratch.path() / "third", scratch.path() / "first", replica) == 0);
}

Words paths_of(const Manifest& manifest) {
  Words paths;
  for (const Entry& entry : manifest) paths.push_back(entry.path);
  return paths;
}

TEST(Checkpoints, ABusyFileHoldsBackItsOwnCheckpointOnly) {
  Listing listing{{{"checkpoints/epoch1.pt"},
                   {"last/model.pt"},
                   {"out/checkpoint-1/model.bin"},
                   {"out/checkpoint-2/shards/0.bin"},
                   {"out/model.pt"}},
                  {"checkpoints/epoch2.pt", "last/optimizer.pt", "out/checkpoint-2/optimizer.pt", "out/notes.txt",
                   "out/train.log"}};
  hold_back_unfinished(listing, {});
  EXPECT_EQ(paths_of(listing.entries), (Words{"checkpoints/epoch1.pt", "out/checkpoint-1/model.bin", "out/model.pt"}));
}

TEST(Checkpoints, TheNewestIsNotRestoredIfItLacksAFile) {
  const Manifest mirrored = {{"checkpoint-10/model"},
                             {"checkpoint-9/model"},
                             {"checkpoint-9/optimizer"},
                             {"fold1/a"},
                             {"fold1/b"},
                             {"fold2/a"}};
  EXPECT_EQ(whole_checkpoints(mirrored, {}), Manifest(mirrored.begin() + 1, mirrored.end()));
}

TEST(Checkpoints, AFileThatIsMerelyOpenHoldsBackNoNeighbour) {
  Listing listing{.entries = {{"a/model.pt"}, {"b/model.pt"}, {"step-1/model.pt"}},
                  .busy = {"a/cache.npy", "b/cache.bin", "step-1/optimizer.pt"},
                  .resting = {"b/cache.bin", "step-1/optimizer.pt"}};
  hold_back_unfinished(listing, {});
  EXPECT_EQ(paths_of(listing.entries), (Words{"a/model.pt", "b/model.pt"}));
}

TEST(Checkpoints, PatternsTakeThePlaceOfEveryGuess) {
  Listing listing{{{"last/model.pt"}, {"saves/v1/a"}, {"saves/v2/deep/a"}, {"step-1/a"}},
                  {"last/optimizer.pt", "saves/v2/b", "step-1/b"}};
  hold_back_unfinished(listing, {"saves/v*"});
  EXPECT_EQ(paths_of(listing.entries), (Words{"last/model.pt", "saves/v1/a", "step-1/a"}));

  const Manifest mirrored = {{"samples/1/a"}, {"samples/1/b"}, {"samples/2/a"}, {"saves/v10/a"},
                             {"saves/v9/a"},  {"saves/v9/b"},  {"w1.pt"},       {"w2.pt"}};
  EXPECT_EQ(paths_of(whole_checkpoints(mirrored, {"saves/v*", "w*.pt"})),
            (Words{"samples/1/a", "samples/1/b", "samples/2/a", "saves/v9/a", "saves/v9/b", "w1.pt", "w2.pt"}));
}

TEST(Upload, ALargeFileThatWasCopiedIsSentAsItWas) {
  const TemporaryFolder scratch;
  const fs::path source = scratch.path() / "source";
  const std::string content(Snapshot::kLargestCaptured + 1, 'a');
  put_file(source / "large", content);
  Snapshot::capture(source, scan_all(source), scratch.path() / "snapshot", {});
  EXPECT_EQ(Snapshot::add_large_files(source, scratch.path() / "snapshot", {}), Words());
  put_file(source / "large", "overwritten");
  Tree target(scratch.path() / "target");
  Batcher batcher([&](const Batch& batch) { unpack(batch, target); });
  Snapshot(source, scratch.path() / "snapshot").send(batcher, {"1"});
  EXPECT_TRUE(content_of(target.root() / "large") == content);
}

TEST(TwoWay, NothingIsOverwrittenOrRemovedThatTheOtherSideChanged) {
  const auto version = [](const char* path, std::int64_t time) { return Entry{.path = path, .modified_ns = time}; };
  const Manifest agreed = {version("both", 1),       version("gone-here", 1), version("gone-here-new-there", 1),
                           version("gone-there", 1), version("here", 1),      version("there", 1)};
  const Manifest here = {version("both", 2), version("gone-there", 1), version("here", 2), version("there", 1)};
  const Manifest there = {version("both", 3), version("gone-here", 1), version("gone-here-new-there", 2),
                          version("here", 1), version("there", 2)};
  const SyncPlan plan = plan_two_way({agreed, agreed}, {here, there});
  EXPECT_EQ(paths_of(plan.send), Words{"here"});
  EXPECT_EQ(paths_of(plan.fetch), (Words{"gone-here-new-there", "there"}));
  EXPECT_EQ(paths_of(plan.conflicts), Words{"both"});
  EXPECT_EQ(plan.gone_here, Words{"gone-here"});
}

class Results {
 public:
  Results() { fs::create_directories(machine.work()); }

  [[nodiscard]] ResultsFolder open() const { return {local, scratch_.path() / "receipt", "id", launched_at}; }

  ResultsFolder::Published pass(int batches_until_break = -1) const {  // NOLINT(modernize-use-nodiscard)
    ResultsFolder folder = open();
    const Manifest listed = scan_all(machine.work());
    agent::send_results(machine, folder.wanted(listed), [&](const Batch& batch) {
      if (batches_until_break-- == 0) throw LinkBreaks();
      folder.stage(batch);
    });
    return folder.publish(listed);
  }

 private:
  TemporaryFolder scratch_;

 public:
  Instant launched_at = now() - 1s;
  const agent::RunFolder machine{scratch_.path() / "machine"};
  const fs::path local = scratch_.path() / "local";
};

RC_GTEST_PROP(Results, AnyTreeComesBackEqualWhereverTheLinkBreaks, ()) {
  const Results results;
  grow_any_tree(results.machine.work(), 0);
  try {
    results.pass(*rc::gen::inRange(0, 4));
  } catch (const LinkBreaks&) {
    for (const Entry& entry : scan_all(results.local)) RC_ASSERT(entry.path.starts_with(".rrun-id"));
    results.pass();
  }
  RC_ASSERT(fingerprint(results.local) == fingerprint(results.machine.work()));
  RC_ASSERT(results.open().wanted(scan_all(results.machine.work())).empty());
}

TEST(Results, ADamagedPartialCopyIsNotResumed) {
  const Results results;
  put_file(results.machine.work() / "model", std::string(3 * kMiB, 'a'));
  EXPECT_THROW(results.pass(1), LinkBreaks);
  EXPECT_EQ(results.open().wanted(scan_all(results.machine.work())).at(0).offset, kMiB);
  put_file(results.local / scan_all(results.local).back().path, std::string(kMiB, '\0'));
  results.pass();
  EXPECT_TRUE(content_of(results.local / "model") == std::string(3 * kMiB, 'a'));
}

TEST(Results, NeverPassThroughALinkOrOverALocalEdit) {
  const Results results;
  const TemporaryFolder outside;
  put_file(results.machine.work() / "out/model", "remote");
  put_file(results.machine.work() / "notes", "remote");
  put_file(results.local / "notes", "mine");
  fs::create_symlink(outside.path(), results.local / "out");
  EXPECT_EQ(results.pass().diverted, (Words{"notes.rrun-id", "out.rrun-id"}));
  EXPECT_TRUE(fs::is_empty(outside.path()));
  EXPECT_EQ(content_of(results.local / "notes"), "mine");
  EXPECT_EQ(content_of(results.local / "out.rrun-id/model"), "remote");
}

TEST(Results, SetAnOlderFileAsideUnlessItIsEqualOrTheirOwn) {
  Results results;
  results.launched_at = kNever;
  for (const char* name : {"out/model", "equal"}) put_file(results.local / name, "older");
  put_file(results.machine.work() / "equal", "older");
  for (const char* version : {"first", "the second"}) {
    put_file(results.machine.work() / "out/model", version);
    results.pass();
  }
  EXPECT_EQ(content_of(results.local / "out/model"), "the second");
  const fs::path aside = aside_folder(results.local, "id");
  EXPECT_EQ(paths_of(scan_all(aside)), (Words{"replaced", "replaced/out", "replaced/out/model"}));
  EXPECT_EQ(content_of(aside / "replaced/out/model"), "older");
}

TEST(Results, WhatANewMachineWasNotSentIsNeitherRemovedNorLost) {
  const Results results;
  for (const char* name : {"left", "rewritten", "sent"}) put_file(results.machine.work() / name, "first");
  results.pass();
  results.open().expect_back({{"sent"}});
  remove_tree(results.machine.work());
  put_file(results.machine.work() / "rewritten", "second");
  results.pass();
  ResultsFolder folder = results.open();
  Manifest gone = folder.received();
  std::erase_if(gone, [](const Entry& entry) { return entry.path == "rewritten"; });
  folder.remove(gone);
  EXPECT_EQ(paths_of(folder.held().entries), (Words{"left", "rewritten"}));
  EXPECT_FALSE(path_exists(results.local / "sent"));
  EXPECT_EQ(content_of(aside_folder(results.local, "id") / "replaced/rewritten"), "first");
}

TEST(Results, AnEditOfTheSameSizeWithinASecondIsAnEdit) {
  const Results results;
  put_file(results.machine.work() / "model", "theirs");
  results.pass();
  put_file(results.local / "model", "edited");
  fs::last_write_time(results.local / "model", fs::last_write_time(results.machine.work() / "model") + 500ms);
  EXPECT_EQ(results.open().held().edited, Words{"model"});
}

TEST(Tree, RefusesPathsThatLeaveIt) {
  const TemporaryFolder scratch;
  Tree tree(scratch.path() / "root");
  for (const char* path : {"../x", "/x", "a/../../x", "", "a//b", "."}) {
    EXPECT_TRUE(fails_with("refusing the path", [&] { tree.open_for_writing(path, 0); })) << path;
  }
}

TEST(Outputs, MatchAsInAShell) {
  EXPECT_TRUE(matches_output("ckpt", "ckpt/step-1/model"));
  EXPECT_TRUE(matches_output("**/*.pt", "model.pt"));
  EXPECT_TRUE(matches_output("**/*.pt", "a/b/model.pt"));
  EXPECT_TRUE(matches_output("a[1]", "a[1]"));
  EXPECT_FALSE(matches_output("*.pt", "a/model.pt"));
  EXPECT_FALSE(matches_output("ckpt", "ckpt2/model"));
}

TEST(Mirror, DeletesACheckpointOnlyOnceItsSuccessorIsWhole) {
  const Entry old{.path = "ckpt-1.pt", .changed_ns = 1};
  const Entry successor{.path = "ckpt-2.pt", .changed_ns = 2};
  EXPECT_EQ(superseded({old}, {.entries = {successor}, .busy = {"train.log"}}), Manifest{old});
  EXPECT_EQ(superseded({old}, {.entries = {successor}, .busy = {"optimizer.pt"}}), Manifest{});
  EXPECT_EQ(superseded({old}, {.entries = {{.path = "metrics.json", .changed_ns = 2}}}), Manifest{});
}

TEST(Mirror, KeepsAllOfACheckpointUntilAllOfTheNextIsThere) {
  const Manifest old = {{.path = "step-9/model", .changed_ns = 1}, {.path = "step-9/optimizer", .changed_ns = 1}};
  Listing listing{.entries = {{.path = "step-10/model", .changed_ns = 2}}};
  EXPECT_EQ(superseded(old, listing), Manifest{});
  listing.entries.push_back({.path = "step-10/optimizer", .changed_ns = 2});
  EXPECT_EQ(superseded(old, listing), old);
}

TEST(IgnoreRules, AreCarriedIntoNestedRepositories) {
  EXPECT_EQ(rules_inside({"*.log", "/libs/*/data/", "/other/x", "!libs/a/keep", "libs/**/tmp"}, "libs/a"),
            (Words{"*.log", "/data/", "!/keep", "/**/tmp"}));
}

}  // namespace
}  // namespace rrun
