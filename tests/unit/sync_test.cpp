#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "agent/harvest.hpp"
#include "support.hpp"
#include "sync/checkpoints.hpp"
#include "sync/git_listing.hpp"
#include "sync/replica.hpp"
#include "sync/results_folder.hpp"
#include "sync/snapshot.hpp"
#include "sync/two_way.hpp"
#include "sync/unpacker.hpp"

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
  std::size_t entries = 0;
  std::uint64_t offset = 0;
  int batches_left = *rc::gen::inRange(0, 4);
  const auto receive = [&](const Batch& batch) {
    unpack(batch, target);
    if (batches_left-- == 0) throw LinkBreaks();  // written, but not yet counted
    for (const Piece& piece : batch.pieces) {
      entries += piece.is_last() ? 1U : 0U;
      offset = piece.is_last() ? 0 : piece.offset + piece.length;
    }
  };
  try {
    Batcher first(receive);
    snapshot.send(first, 0, 0);
  } catch (const LinkBreaks&) {
    Batcher second(receive);
    snapshot.send(second, entries, offset);
  }
  RC_ASSERT(fingerprint(target.root()) == fingerprint(source));
}

class Results {
 public:
  Results() { fs::create_directories(machine.work()); }

  [[nodiscard]] ResultsFolder open() const { return {local, scratch_.path() / "receipt", "id", launched_at_}; }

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
  Instant launched_at_ = now() - 1s;

 public:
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
