#include "base/units.hpp"
#include "support.hpp"

namespace rrun {
namespace {

TEST(Files, ALockIsHeldUntilItsDescriptorCloses) {
  const TemporaryFolder folder;
  Fd lock = file_lock::try_acquire(folder.path() / "lock");
  EXPECT_TRUE(file_lock::is_held(folder.path() / "lock"));
  EXPECT_FALSE(file_lock::try_acquire(folder.path() / "lock"));
  lock.close();
  EXPECT_FALSE(file_lock::is_held(folder.path() / "lock"));
}

TEST(Lines, OneThatIsTooLongIsSkippedWhole) {
  const TemporaryFolder folder;
  put_file(folder.path() / "log", "a\n" + std::string(3 * kMiB, 'x') + "\nb\nlast");
  Words lines;
  for_each_line(folder.path() / "log", [&](std::string_view line) { lines.emplace_back(line.substr(0, 9)); });
  EXPECT_EQ(lines, (Words{"a", "b", "last"}));
  EXPECT_EQ(read_end_of(folder.path() / "log", 9), "b\nlast");
}

}  // namespace
}  // namespace rrun
