#include "support.hpp"
#include "text/encodings.hpp"
#include "text/table.hpp"
#include "text/text_file.hpp"

namespace rrun {
namespace {

TEST(TextFile, DecodesUtf16) {
  EXPECT_EQ(normalise_text({"\xff\xfe"
                            "A\0\xe9\0\r\0\n\0\x3d\xd8\x00\xde",
                            14}),
            "Aé\n😀");
}

TEST(Time, ReadsOffsets) {
  const Instant noon{Seconds(1767268800)};
  EXPECT_EQ(parse_iso8601("2026-01-01T12:00:00Z"), noon);
  EXPECT_EQ(parse_iso8601("2026-01-01T12:00:00.000+00:00"), noon);
  EXPECT_EQ(parse_iso8601("2026-01-01T06:30:00-05:30"), noon);
  EXPECT_EQ(parse_iso8601("2026-01-01T04:00:00.123456789-08:00"), noon);
  EXPECT_EQ(parse_iso8601("2026-01-01T21:00:07,123456789+09:00"), noon + 7s);
  EXPECT_EQ(parse_iso8601("2026-01-01 17:30:00 +0530"), noon);
  EXPECT_EQ(parse_iso8601("2026-01-01T11:59:60"), noon);
  EXPECT_EQ(parse_iso8601("2026-01-01T12:00:Z"), std::nullopt);
  EXPECT_EQ(parse_iso8601("2026-01-01T12:00Z"), std::nullopt);
  EXPECT_EQ(parse_iso8601("soon"), std::nullopt);
  EXPECT_EQ(to_iso8601(noon), "2026-01-01T12:00:00Z");
}

TEST(Text, LinesUpWideAndCombiningCharacters) {
  EXPECT_EQ(format_table({{"学習", "1"}, {"e\u0301", "2"}, {"abc", "3"}}), "学習  1\ne\u0301     2\nabc   3\n");
}

TEST(Text, EncodesBase64) {
  EXPECT_EQ(to_base64("f"), "Zg==");
  EXPECT_EQ(to_base64("fo"), "Zm8=");
  EXPECT_EQ(to_base64("foo\xff"), "Zm9v/w==");
}

TEST(Text, DecodesBase64WithOrWithoutItsPadding) {
  for (const char* text : {"Zm9v/w==", "Zm9v/w"}) EXPECT_EQ(from_base64(text), "foo\xff");
  for (const char* text : {"Zm8=", "Zm8"}) EXPECT_EQ(from_base64(text), "fo");
}

}  // namespace
}  // namespace rrun
