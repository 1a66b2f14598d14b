#include "base/bell.hpp"

#include <sys/stat.h>

#include "support.hpp"

namespace rrun {
namespace {

TEST(Bell, RingsForItsOwnFoldersAndKindOfNews) {
  const TemporaryFolder one;
  const TemporaryFolder other;
  const TemporaryFolder third;
  std::optional<Bell> first(std::in_place, one.path());
  const Bell second(other.path(), News::kOutput);
  const auto rings = [](const TemporaryFolder& folder, News news) {
    ring_bells(folder.path(), news);
    return Bell::has_rung();
  };
  EXPECT_TRUE(rings(one, News::kRecords));
  EXPECT_FALSE(rings(one, News::kOutput));
  EXPECT_FALSE(rings(third, News::kRecords));
  first.reset();
  EXPECT_TRUE(items_in(one.path()).empty());
  EXPECT_TRUE(rings(other, News::kOutput));
  EXPECT_TRUE(rings(other, News::kRecords));
}

TEST(Bell, OneThatIsDeafMakesItsProcessLookUnasked) {
  const TemporaryFolder folder;
  const Bell hearing(folder.path());
  {
    const Bell deaf(folder.path() / "missing");
    EXPECT_EQ(Bell::descriptor(), -1);
  }
  EXPECT_GE(Bell::descriptor(), 0);
}

TEST(Bell, ThatOfADeadProcessIsTakenDown) {
  const TemporaryFolder folder;
  ASSERT_EQ(::mkfifo((folder.path() / ".bell-1-1").c_str(), 0600), 0);
  ring_bells(folder.path());
  EXPECT_TRUE(items_in(folder.path()).empty());
}

}  // namespace
}  // namespace rrun
