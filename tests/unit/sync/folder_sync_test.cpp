// A model test of the two-way sync. People and programs on both sides write words that are all different, while the
// real code of both ends runs over a link that breaks. A word may vanish only if somebody overwrote or deleted it.

#include "sync/folder_sync.hpp"

#include <fcntl.h>

#include <algorithm>
#include <list>
#include <random>
#include <set>

#include "agent/files/dev_folder.hpp"
#include "agent/files/results.hpp"
#include "agent/files/workspace.hpp"
#include "base/environment.hpp"
#include "base/parallel.hpp"
#include "support.hpp"
#include "sync/batch.hpp"
#include "sync/manifest.hpp"

namespace rrun {
namespace {

bool is_up_to_date(const auto& report) {
  return report.has_all_here() && report.busy_here.empty() && report.not_sent.empty();
}

class CableIsCut : public std::exception {};

bool is_ignored(const std::string& path) { return path.starts_with("ignored"); }

Manifest files_in(const fs::path& root) {
  Manifest files = scan_tree(root, [](const Entry& entry) { return !entry.path.starts_with(".rrun-"); });
  std::erase_if(files, [](const Entry& entry) { return entry.is_folder(); });
  return files;
}

std::set<std::string> words_in(const fs::path& path) {
  std::set<std::string> words;
  const bool is_file = fs::is_regular_file(path);
  for (const Entry& entry : is_file ? Manifest{{}} : fs::is_directory(path) ? files_in(path) : Manifest()) {
    for (const std::string& word : split(content_of(is_file ? path : path / entry.path), ' ')) words.insert(word);
  }
  return words;
}

class History : public MachineFolder {
 public:
  explicit History(std::size_t seed) : random_(seed) {
    for (const char* path : {"a.py", "b.py", "lib/a.py"}) write(here_, path);
    fs::create_directories(machine_.control_folder());
    for (const Entry& entry : files_in(here_)) {
      put_file(there_ / entry.path, content_of(here_ / entry.path));
      fs::last_write_time(there_ / entry.path, fs::last_write_time(here_ / entry.path));
    }
    save_manifest(machine_.upload_record(), files_in(here_));
    SyncState::after_upload(files_in(here_)).save(places_.state);
    put_file(there_ / "made.yaml", "");  // by --setup
    save_manifest(machine_.baseline(), files_in(there_));
    restart();
    sync_->run(*this, FolderSync::Effort::kRoutine);
  }

  // Returns what went wrong, if anything did.
  std::string play() {
    for (int round = 0; round < 12; ++round) {
      is_restless_ = true;
      for (std::size_t count = pick(5); count > 0; --count) act();
      is_restless_ = one_in(2);
      try {
        const bool is_thorough = one_in(2);
        const SyncReport report =
            sync_->run(*this, is_thorough ? FolderSync::Effort::kThorough : FolderSync::Effort::kRoutine);
        note(is_up_to_date(report) ? "up to date" : "a pass");
        if (is_up_to_date(report) && !is_restless_) check_alike();
      } catch (const CableIsCut&) {
        note("the link breaks");
      }
      check_all_kept(words_in(here_), words_in(there_));
      if (one_in(6)) restart();
    }
    writers_.clear();
    is_restless_ = false;
    if (!is_up_to_date(sync_->run(*this, FolderSync::Effort::kLast))) complain("it does not settle");
    check_alike();
    check_all_kept(words_in(here_), {});
    return has_failed_ ? story_ : "";
  }

  Listing list() override {
    return across_link([this] { return agent::list_all_files(machine_, {.job = {wire::Phase::kRunning}}, kNever); });
  }

  void download(const std::vector<Wanted>& files, const std::function<void(const Batch&)>& take) override {
    agent::send_results(machine_, files, [&](const Batch& batch) { take(across_link([&] { return batch; })); });
  }

  Needs offer(const Manifest& files) override {
    return across_link([&] { return arrivals_.reconcile(files); });
  }

  void upload(Batch batch) override {
    if (is_restless_ && one_in(10)) return note("the machine's disk is full");
    Tree tree(arrivals_.tree());
    unpack(across_link([&] { return batch; }), tree);
  }

  Edited apply(const Edit& edit) override {
    return across_link([&] { return agent::apply_edits(machine_, edit); });
  }

 private:
  std::size_t pick(std::size_t count) { return random_() % count; }
  bool one_in(std::size_t count) { return pick(count) == 0; }
  void note(const std::string& line) { story_ += line + "\n"; }

  void complain(const std::string& line) {
    if (!std::exchange(has_failed_, true)) note("WRONG: " + line);
  }

  void restart() {
    const auto select = [this] {
      Manifest files = files_in(here_);
      std::erase_if(files, [](const Entry& entry) { return is_ignored(entry.path); });
      return files;
    };
    sync_.emplace(places_, select, [](const std::string&) { return true; });
  }

  template <class Call>
  std::invoke_result_t<Call> across_link(Call call) {
    const auto meanwhile = [this] {
      if (is_restless_ && one_in(3)) act();
      if (is_restless_ && one_in(25)) throw CableIsCut();
    };
    meanwhile();
    auto reply = call();
    meanwhile();
    return reply;
  }

  // Half of the time one that is there, which may be a conflict's copy.
  std::string any_path(const fs::path& root) {
    static const Words kPaths = {"a.py",        "b.py",      "lib",        "lib/a.py",    "lib/b.py",
                                 "a.py/inside", "made.yaml", "ignored.pt", "ignored/a.pt"};
    const Manifest files = files_in(root);
    return !files.empty() && one_in(2) ? files[pick(files.size())].path : kPaths[pick(kPaths.size())];
  }

  // Each gets a time of its own, since the test is quicker than the file system's clock.
  void add_word(const Fd& file) {
    const std::string word = fmt::format("{:04}", ++written_);
    write_all(file.get(), word + " ", "a file");
    wanted_.insert(word);
    apply_attributes(file.get(), {.mode = 0644, .modified_ns = written_ * 1000});
  }

  void give_up(const fs::path& path) {
    for (const std::string& word : words_in(path)) wanted_.erase(word);
    // What a program goes on writing to a file that somebody has deleted is lost without rrun too.
    writers_.remove_if([&](const Fd& writer) {
      const fs::path target = fs::read_symlink(fmt::format("/proc/self/fd/{}", writer.get()));
      return (target.native() + "/").starts_with(path.native() + "/");
    });
  }

  void make_way(const fs::path& root, const std::string& path) {
    for (const fs::path& obstacle : {root / parent_of(path), root / path}) {
      if (obstacle == root / path ? !fs::is_directory(obstacle) : !fs::is_regular_file(obstacle)) continue;
      give_up(obstacle);
      remove_tree(obstacle);
    }
    fs::create_directories((root / path).parent_path());
  }

  void write(const fs::path& root, const std::string& path, bool in_place = true) {
    make_way(root, path);
    give_up(root / path);
    if (!in_place) fs::remove(root / path);
    add_word(open_file(root / path, O_WRONLY | O_CREAT | O_TRUNC));
  }

  void act() {
    const bool is_here = one_in(2);
    const fs::path& root = is_here ? here_ : there_;
    const std::string path = any_path(root);
    const std::string other = any_path(root);
    const auto did = [&](const std::string& what) {
      note(fmt::format("{}: {} {} (after word {})", is_here ? "here" : "there", what, path, written_));
    };
    const std::size_t kind = pick(8);
    if (kind <= 1) {
      did("write");
      write(root, path, kind == 0);
    } else if (kind == 2 || kind == 3) {
      did(kind == 2 ? "append to" : "keep open");
      make_way(root, path);
      Fd file = open_file(root / path, O_WRONLY | O_CREAT | O_APPEND);
      if (kind == 2) add_word(file);
      if (kind == 3) writers_.push_back(std::move(file));
    } else if (kind == 4 && !writers_.empty()) {
      note(fmt::format("a writer adds word {}", written_ + 1));
      add_word(writers_.front());
      if (one_in(2)) writers_.pop_front();
    } else if (kind == 5) {
      did("delete");
      give_up(root / path);
      remove_tree(root / path);
    } else if (fs::is_regular_file(root / path) && !(other + "/").starts_with(path + "/") &&
               !path.starts_with(other + "/")) {
      did(fmt::format("rename to {}:", other));
      make_way(root, other);
      give_up(root / other);
      fs::rename(root / path, root / other);
    }
  }

  void check_all_kept(const std::set<std::string>& some, const std::set<std::string>& others) {
    for (const std::string& word : wanted_) {
      if (!some.contains(word) && !others.contains(word)) complain(fmt::format("word {} is lost", word));
    }
  }

  // A file may be missing there, since a deletion there deletes nothing here.
  void check_alike() {
    const std::set<std::string> words_here = words_in(here_);
    for (const Entry& entry : files_in(there_)) {
      if (is_ignored(entry.path)) continue;
      for (const std::string& word : words_in(there_ / entry.path)) {
        if (wanted_.contains(word) && !words_here.contains(word)) complain(fmt::format("word {} is only there", word));
      }
      const bool is_on_both = fs::is_regular_file(here_ / entry.path);
      if (is_on_both && content_of(here_ / entry.path) != content_of(there_ / entry.path))
        complain(entry.path + " differs");
    }
  }

  std::mt19937_64 random_;
  TemporaryFolder scratch_;
  agent::RunFolder machine_{fs::canonical(scratch_.path()) / "machine"};
  Replica arrivals_ = agent::overlay_of(machine_, wire::kEdits);
  fs::path here_ = fs::canonical(scratch_.path()) / "here";
  fs::path there_ = machine_.work();
  FolderSync::Places places_{here_, scratch_.path() / "state", ".rrun-id"};
  std::optional<FolderSync> sync_;
  std::list<Fd> writers_;
  std::set<std::string> wanted_;
  std::int64_t written_ = 0;
  bool is_restless_ = false;
  bool has_failed_ = false;
  std::string story_;
};

TEST(TwoWaySync, NamesAConflictSoThatItFitsAFileSystem) {
  EXPECT_EQ(conflict_name("lib/train.py", "k3x9"), "lib/train.conflict-k3x9.py");
  EXPECT_EQ(conflict_name("lib/" + std::string(99, 'a') + "é" + std::string(150, 'b') + ".py", "k3x9"),
            "lib/" + std::string(99, 'a') + ".conflict-k3x9.py");
}

// SYNC_HISTORIES=10000 explores further. Names of conflicts are random, so a seed repeats its story only nearly.
TEST(TwoWaySync, LosesNothingInRandomHistories) {
  Words stories(std::stoul(environment_value("SYNC_HISTORIES").value_or("200")));
  for_each_index(stories.size(), [&](std::size_t seed) { stories[seed] = History(seed).play(); });
  const auto wrong = std::ranges::find_if(stories, [](const std::string& story) { return !story.empty(); });
  EXPECT_TRUE(wrong == stories.end()) << "seed " << wrong - stories.begin() << ":\n" << *wrong;
}

}  // namespace
}  // namespace rrun
