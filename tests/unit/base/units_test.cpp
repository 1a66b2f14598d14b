#include "base/units.hpp"
#include "support.hpp"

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

}  // namespace
}  // namespace rrun
