// What is sent does not depend on the state of git's surroundings, and all else is named.

#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>

#include "base/process.hpp"
#include "support.hpp"
#include "sync/selection.hpp"

namespace rrun {
namespace {

// Sets a variable for as long as it lives.
class VariableForNow {
 public:
  VariableForNow(const char* name, const fs::path& value) : name_(name), before_(environment_value(name)) {
    ::setenv(name, value.c_str(), 1);
  }
  VariableForNow(const VariableForNow&) = delete;
  VariableForNow& operator=(const VariableForNow&) = delete;
  ~VariableForNow() { before_ ? ::setenv(name_, before_->c_str(), 1) : ::unsetenv(name_); }

 private:
  const char* name_;
  std::optional<std::string> before_;
};

class Checkout : public testing::Test {
 protected:
  Checkout() {
    for (const char* path : {"job/train.py", "job/pkg/logging.py", "job/pkg/logs/1", "job/data/big", "job/.env"})
      put_file(top / path, "");
    put_file(top / ".gitignore", ".env\ndata/\n");
    put_file(top / "job/.gitignore", "log*\n");
    in_top("git init -q && git add . && git add -f job/pkg/logging.py");
  }

  void in_top(const std::string& script) const {
    const Finished run = run_to_end({{"sh", "-c", script}, top}, 60s);
    EXPECT_TRUE(run.ok()) << run.errors;
  }

  [[nodiscard]] std::string sent() const {
    Words paths;
    for (const Entry& entry : select_source(top / "job", {}, {}).manifest) {
      if (!entry.is_folder()) paths.push_back(entry.path);
    }
    return join(paths, " ");
  }

  TemporaryFolder scratch;
  fs::path top = scratch.path() / "top";
};

TEST_F(Checkout, OfAnotherOwnerSendsTheSameAndRunsNothingOfItsOwn) {
  if (::geteuid() != 0) GTEST_SKIP() << "only root can give files away";
  in_top(
      "git init -q job/lib && touch job/lib/a.log && echo '*.log' >job/lib/.git/info/exclude && "
      "git -C job/lib add -f a.log && git config core.fsmonitor \"touch $PWD/ran; false\"");
  EXPECT_EQ(sent(), ".gitignore lib/a.log pkg/logging.py train.py");
  in_top("chown -R 4242:4242 .");
  EXPECT_EQ(sent(), ".gitignore lib/a.log pkg/logging.py train.py");
  EXPECT_FALSE(path_exists(top / "ran"));
}

TEST_F(Checkout, ThatIsPartialFetchesNothing) {
  in_top(
      "git -c user.name=a -c user.email=a@b commit -qm all && git update-index --skip-worktree .gitignore && "
      "blob=$(git rev-parse :.gitignore) && rm -f .gitignore .git/objects/$(echo $blob | sed 's|..|&/|') && "
      "git config remote.origin.promisor true && git config remote.origin.url \"ext::touch $PWD/ran\" && "
      "git config protocol.ext.allow always");
  error_of([this] { EXPECT_TRUE(contains(sent(), "train.py")); });  // some versions of git refuse
  EXPECT_FALSE(path_exists(top / "ran"));
}

TEST_F(Checkout, ThatIsDamagedIsRefusedWithGitsReason) {
  for (const char* damage :
       {"echo x >.git/index", "echo '[' >.git/config", ": >.git/HEAD", "rm -r .git; echo 'gitdir: /nowhere' >.git"}) {
    in_top(damage);
    EXPECT_TRUE(fails_with("fatal: ", [this] { EXPECT_EQ(sent(), "nothing"); })) << damage;
  }
  in_top("rm .git; mkdir .git");
  EXPECT_EQ(sent(), ".env .gitignore data/big train.py");
}

TEST_F(Checkout, ThatWasCopiedWithoutItsRepositoryIsAPlainFolder) {
  in_top("rm -r .git; echo 'gitdir: /nowhere' >job/.git");
  EXPECT_EQ(sent(), ".env .gitignore data/big train.py");
}

TEST_F(Checkout, AboveACeilingDoesNotCount) {
  const VariableForNow ceiling("GIT_CEILING_DIRECTORIES", top);
  EXPECT_EQ(sent(), ".env .gitignore data/big train.py");
}

TEST_F(Checkout, WithoutGitNeedsNoTmpdir) {
  in_top("rm -r .git");
  const VariableForNow gone("TMPDIR", top / "gone");
  EXPECT_EQ(sent(), ".env .gitignore data/big train.py");
}

TEST_F(Checkout, HasALimitOnPatterns) {
  EXPECT_TRUE(fails_with("limit of 50000 patterns", [this] { select_source(top, Words(130'000, "a"), {}); }));
}

TEST_F(Checkout, NamesAllThatIsLeftOut) {
  ASSERT_EQ(::mkfifo((top / "job/pkg/pipe").c_str(), 0600), 0);
  fs::create_symlink("/dev/null", top / "job/link");
  put_file(top / "out/1", "");
  const Selection selection = select_source(top, {"/out", "train.py"}, {});
  EXPECT_EQ(selection.folders_left_out, (Words{".git", "out", "job/data", "job/pkg/logs"}));
  EXPECT_EQ(selection.files_left_out, (Words{"job/.env", "job/train.py", "job/pkg/pipe"}));
  EXPECT_EQ(selection.left_out, Words{"out"});
}

}  // namespace
}  // namespace rrun
