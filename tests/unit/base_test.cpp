#include <csignal>

#include <sys/wait.h>
#include "base/codec.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "support.hpp"
#include "text/encodings.hpp"
#include "text/table.hpp"

namespace rrun {
namespace {

TEST(Units, ReadsDurationsAsPeopleWriteThem) {
  EXPECT_EQ(parse_duration("90"), 90s);
  EXPECT_EQ(parse_duration("1h30m"), 90min);
  EXPECT_EQ(parse_duration("1.5 hours"), 90min);
  EXPECT_EQ(parse_duration("2D"), 48h);
  EXPECT_EQ(parse_duration("250ms"), 250ms);
  for (const char* text : {"", "-5", "5x", "h", "1h30", "nan", "inf", "1e99", "1,5h"}) {
    EXPECT_TRUE(fails_with("is not a duration", [&] { parse_duration(text); })) << text;
  }
}

TEST(Units, ReadsSizesAndMoney) {
  EXPECT_EQ(parse_gibibytes("150G"), 150);
  EXPECT_EQ(parse_gibibytes("1.5 TB"), 1536);
  EXPECT_EQ(parse_usd("$7.50"), 7.5);
  EXPECT_TRUE(fails_with("not a disk size", [] { parse_gibibytes("500M"); }));
  EXPECT_TRUE(fails_with("not an amount", [] { parse_usd("1,000"); }));
  EXPECT_TRUE(fails_with("not an amount", [] { parse_usd("0"); }));
}

TEST(Units, FormatsForPeople) {
  EXPECT_EQ(format_duration(1240ms), "1.2s");
  EXPECT_EQ(format_duration(125s), "2m05s");
  EXPECT_EQ(format_duration(24h), "24h");
  EXPECT_EQ(format_duration(7199s), "2h");
  EXPECT_EQ(format_size(5 * kGiB), "5.0 GiB");
  EXPECT_EQ(format_usd(0.0171), "$0.0171");
  EXPECT_EQ(format_usd(26.334), "$26.33");
}

TEST(Time, ReadsOffsets) {
  const Instant noon{Seconds(1767268800)};
  EXPECT_EQ(parse_iso8601("2026-01-01T12:00:00Z"), noon);
  EXPECT_EQ(parse_iso8601("2026-01-01T12:00:00.000+00:00"), noon);
  EXPECT_EQ(parse_iso8601("2026-01-01T06:30:00-05:30"), noon);
  EXPECT_EQ(parse_iso8601("soon"), std::nullopt);
  EXPECT_EQ(to_iso8601(noon), "2026-01-01T12:00:00Z");
}

TEST(Text, SuggestsOnlyWhatIsNear) {
  EXPECT_EQ(suggest("imgae", {"image", "name"}, "none"), "Did you mean image?");
  EXPECT_EQ(suggest("completely", {"image", "name"}, "none"), "none");
}

TEST(Text, LinesUpWideAndCombiningCharacters) {
  EXPECT_EQ(format_table({{"学習", "1"}, {"e\u0301", "2"}, {"abc", "3"}}), "学習  1\ne\u0301     2\nabc   3\n");
}

TEST(Text, EncodesBase64) {
  EXPECT_EQ(to_base64("f"), "Zg==");
  EXPECT_EQ(to_base64("fo"), "Zm8=");
  EXPECT_EQ(to_base64("foo\xff"), "Zm9v/w==");
}

TEST(Shell, QuotedWordsSurviveARealShellAndOurSplitter) {
  const Words words = {"", "a b", "it's", "$(id)`id`", "\\", "\"", "*", "line\nbreak", "\xff\xfe", "~", "#"};
  EXPECT_EQ(shell_split(shell_join(words)), words);
  EXPECT_EQ(run_to_end({{"sh", "-c", "printf '%s|' " + shell_join(words)}}, 1min).output, join(words, "|") + "|");
}

TEST(Process, ReportsStatusesAsAShellDoes) {
  EXPECT_EQ(run_to_end({{"sh", "-c", "exit 3"}}, 1min).status, 3);
  EXPECT_EQ(run_to_end({{"sh", "-c", "kill -9 $$"}}, 1min).status, 128 + SIGKILL);
  EXPECT_EQ(run_to_end({{"no-such-program"}}, 1min).status, 127);
  EXPECT_EQ(run_to_end({{"sleep", "100"}}, 100ms).status, 124);
}

TEST(Process, SearchesThePathOfTheChildAndRunsAScriptWithNoInterpreterLine) {
  const TemporaryFolder folder;
  put_file(folder.path() / "greet", "echo hello $1");
  fs::permissions(folder.path() / "greet", fs::perms::owner_all);
  EXPECT_EQ(run_to_end({{"greet", "you"}, {}, Variables{{"PATH", folder.path()}}}, 1min).output, "hello you\n");
}

TEST(Process, AStatusThatAnotherHasTakenIsNoSuccess) {
  Process process({{"true"}}, {});
  ASSERT_GT(::waitpid(-1, nullptr, 0), 0);
  EXPECT_EQ(process.wait_for(0s), 255);
}

TEST(Codec, RefusesARealNumberThatAWholeOneCannotHold) {
  enum class Kind { kFirst };
  EXPECT_EQ(from_cbor<int>(to_cbor(7.0)), 7);
  for (const double real : {1e30, -1e30, std::nan("")}) {
    EXPECT_TRUE(fails_with("damaged data", [&] { from_cbor<std::uint64_t>(to_cbor(real)); })) << real;
    EXPECT_TRUE(fails_with("damaged data", [&] { from_cbor<Kind>(to_cbor(real)); })) << real;
  }
}

TEST(Files, ALockIsHeldUntilItsDescriptorCloses) {
  const TemporaryFolder folder;
  Fd lock = file_lock::try_acquire(folder.path() / "lock");
  EXPECT_TRUE(file_lock::is_held(folder.path() / "lock"));
  EXPECT_FALSE(file_lock::try_acquire(folder.path() / "lock"));
  lock.close();
  EXPECT_FALSE(file_lock::is_held(folder.path() / "lock"));
}

}  // namespace
}  // namespace rrun
