#include "notice/notice.hpp"
#include "base/codec.hpp"
#include "job/payload.hpp"
#include "support.hpp"

namespace rrun {
namespace {

Notice loud_notice() {
  return {"ended", "r1", "<!channel> @everyone *a_b*", "succeeded",   "succeeded",
          0,       1.5,  {{"loss", 0.25}, {"lr", 1}},  "rrun show r1"};
}

Json body_for(const std::string& url, const Notice& notice = loud_notice()) {
  return Json::parse(post_for(url, notice).body);
}

TEST(Notice, IsTextForNtfy) {
  EXPECT_EQ(
      post_for("https://me:pw@NTFY.example.org:8443/topic", loud_notice()).body,
      "<!channel> @everyone *a_b* (r1) succeeded\nEstimated cost: $1.50\nNext: rrun show r1\nLast metrics: loss 0.25");
}

TEST(Notice, KeepsANameFromCallingASlackChannel) {
  for (const char* url : {"https://hooks.slack.com/services/T/B/x", "https://discord.com/api/webhooks/1/x/slack"})
    EXPECT_TRUE(body_for(url)["text"].get<std::string>().starts_with("&lt;!channel&gt; @everyone"));
}

TEST(Notice, FitsDiscordAndMentionsNobody) {
  Notice notice = loud_notice();
  notice.headline = ending_headline("failed", std::nullopt, std::string(5000, '*'));
  for (const char letter : {'a', 'b', 'c', 'd', 'e', 'f'}) notice.metrics[letter + std::string(99, '_')] = 1;
  const Json body = body_for("https://ptb.discord.com/api/webhooks/1/x", notice);
  const std::string content = body["content"];
  EXPECT_TRUE(content.starts_with(R"(\<!channel\> @everyone \*a\_b\*)"));
  EXPECT_TRUE(contains(content, "Next: rrun show r1"));
  EXPECT_EQ(content.size(), 2000U);
  EXPECT_EQ(body["allowed_mentions"]["parse"], Json::array());
}

TEST(Notice, ItsUrlIsMaskedInTheDiffOfAJobFile) {
  EXPECT_EQ(mask_secrets("+notify: [https://hooks.slack.com/services/T/B/x, https://ntfy.sh/topic"),
            "+notify: [https://hooks.slack.com/****, https://ntfy.sh/****");
}

TEST(Notice, GoesByTheHostAlone) {
  for (const char* url :
       {"https://notdiscord.com/api/webhooks/1/x", "https://hooks.slack.com@example.org/", "http://[::1]/ntfy.sh"})
    EXPECT_EQ(body_for(url)["event"], "ended");
  EXPECT_EQ(deliver("https://me:pw@example.org?key=1", {}, [](const HttpRequest&) { return HttpResponse{404}; }),
            "--notify could not post to example.org: it answers 404");
}

}  // namespace
}  // namespace rrun
