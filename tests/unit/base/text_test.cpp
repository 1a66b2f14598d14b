#include "base/process.hpp"
#include "support.hpp"

namespace rrun {
namespace {

TEST(Text, SuggestsOnlyWhatIsNear) {
  EXPECT_EQ(suggest("imgae", {"image", "name"}, "none"), "Did you mean image?");
  EXPECT_EQ(suggest("completely", {"image", "name"}, "none"), "none");
}

TEST(Shell, QuotedWordsSurviveARealShellAndOurSplitter) {
  const Words words = {"", "a b", "it's", "$(id)`id`", "\\", "\"", "*", "line\nbreak", "\xff\xfe", "~", "#"};
  EXPECT_EQ(shell_split(shell_join(words)), words);
  EXPECT_EQ(run_to_end({{"sh", "-c", "printf '%s|' " + shell_join(words)}}, 1min).output, join(words, "|") + "|");
}

}  // namespace
}  // namespace rrun
