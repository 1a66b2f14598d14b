#include <fcntl.h>
#include <rapidcheck/gtest.h>

#include <random>

#include "support.hpp"
#include "sync/chunks.hpp"
#include "sync/snapshot.hpp"

namespace rrun {
namespace {

std::string noise(std::size_t size, unsigned seed) {
  std::mt19937 random(seed);
  std::string bytes(size, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random());
  return bytes;
}

Batcher::Reader from_memory(const std::string& bytes) {
  return [&bytes](std::uint64_t offset, std::uint64_t length) { return bytes.substr(offset, length); };
}

class TransferIsCut : public std::exception {};

// One file, which is sent again and again to the same replica.
struct OneFile {
  TemporaryFolder scratch;
  fs::path source = scratch.path() / "source";
  Replica replica{scratch.path() / "copy", scratch.path() / "record"};
  std::uint64_t travelled = 0;
  int batches_until_cut = -1;

  void send() {
    const Snapshot snapshot(source, scan_tree(source, [](const Entry&) { return true; }));
    const Needs needs = replica.reconcile(snapshot.manifest());
    Tree tree(replica.tree());
    Batcher batcher([&](const Batch& batch) {
      unpack(batch, tree, std::bind_front(&Replica::open_older, replica));
      travelled += batch.bytes.size();
      if (batches_until_cut-- == 0) throw TransferIsCut();
    });
    snapshot.send(batcher, needs, [&](std::size_t index, const Batcher::Reader& read) {
      const Fd older = replica.open_older("data");
      const std::uint64_t unit = needs.older.at(index);
      const Chunks theirs = cut_into_chunks(read_from(older.get()), size_of(older.get()), unit);
      return find_reusable(
          cut_into_chunks(read, snapshot.manifest()[index].size, unit), unpack_chunks(pack_chunks(group(theirs))),
          [&](const Chunks& groups) { return unpack_chunks(pack_chunks(chunks_within(theirs, groups))); });
    });
    replica.seal(snapshot.manifest(), needs.untouched);
  }

  void send(const std::string& content) {
    put_file(source / "data", content);
    travelled = 0;
    try {
      send();
    } catch (const TransferIsCut&) {
      send();
    }
    EXPECT_TRUE(content_of(replica.tree() / "data") == content);
  }

  [[nodiscard]] std::uint64_t space_taken() const {
    struct stat status {};
    ::stat((replica.tree() / "data").c_str(), &status);
    return static_cast<std::uint64_t>(status.st_blocks) * 512;
  }
};

TEST(LargeFile, OnlyWhatHasChangedTravels) {
  OneFile file;
  std::string content = noise(12 * kMiB, 1);
  file.send(content);
  EXPECT_EQ(file.travelled, content.size());
  const std::vector<std::function<void()>> edits = {
      [&] { content += "appended"; },
      [&] { content.insert(5'000'001, "inserted"); },
      [&] { content.erase(77, 100'000); },
      [&] { content.replace(9'000'000, 3, "abc"); },
      [&] { content = content.substr(4 * kMiB) + content.substr(0, 4 * kMiB); },
      [&] { content.resize(10 * kMiB); }};
  for (const auto& edit : edits) {
    edit();
    file.send(content);
    EXPECT_LT(file.travelled, 100 * kKiB);
  }
  EXPECT_FALSE(file.replica.open_older("data"));
}

TEST(LargeFile, ATransferOfChangesResumesWhereverItIsCut) {
  OneFile file;
  std::string content = noise(12 * kMiB, 1);
  file.send(content);
  for (int batches = 0; batches < 4; ++batches) {
    for (const std::size_t at : {1U, 4U, 8U})
      content.replace(at * kMiB, kMiB, noise(kMiB + 5, static_cast<unsigned>(content.size())));
    file.batches_until_cut = batches;
    file.send(content);
    EXPECT_LT(file.travelled, 3 * kMiB + 400 * kKiB);
  }
}

TEST(LargeFile, HolesStayHoles) {
  OneFile file;
  file.send("start" + std::string(9 * kMiB, '\0') + "middle" + std::string(3 * kMiB, '\0'));
  EXPECT_LT(file.space_taken(), 100 * kKiB);
  fs::resize_file(file.source / "data", 0);
  fs::resize_file(file.source / "data", 100 * kGiB);
  file.travelled = 0;
  file.send();
  EXPECT_EQ(std::tuple(fs::file_size(file.replica.tree() / "data"), file.space_taken(), file.travelled),
            std::tuple(100 * kGiB, 0U, 0U));
}

RC_GTEST_PROP(Batcher, AnyMixOfZerosAndDataIsSentExactly, ()) {
  std::string content;
  for (int parts = *rc::gen::inRange(0, 8); parts > 0; --parts)
    content.append(*rc::gen::resize(100, rc::gen::inRange<std::size_t>(0, 500'000)), *rc::gen::element('\0', 'x'));
  std::string received;
  int last_pieces = 0;
  Batcher batcher([&](const Batch& batch) {
    for_each_piece(batch, [&](const Piece& piece, std::string_view bytes) {
      RC_ASSERT(piece.offset == received.size());
      received.append(bytes).append(piece.skipped, '\0');
      last_pieces += piece.is_last() ? 1 : 0;
    });
  });
  RC_ASSERT(batcher.add({.path = "data", .size = content.size()}, 0, from_memory(content)));
  batcher.flush();
  RC_ASSERT(received == content && last_pieces == 1);
}

TEST(Batcher, AFileThatChangesNeverPassesForWholeThroughAHole) {
  bool has_sent = false;
  Batcher batcher([&](const Batch&) { has_sent = true; });
  EXPECT_FALSE(
      batcher.add_skipped({{.path = "data", .size = kMiB}, 0, 0, kMiB}, [](auto, auto) { return std::nullopt; }));
  batcher.flush();
  EXPECT_FALSE(has_sent);
}

}  // namespace
}  // namespace rrun
