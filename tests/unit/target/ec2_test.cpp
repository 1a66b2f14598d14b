#include "support.hpp"
#include "target/ec2/api/catalog.hpp"
#include "target/ec2/api/failure.hpp"
#include "target/ec2/api/profile.hpp"
#include "target/ec2/plan/tagging.hpp"

namespace rrun::aws {
namespace {

TEST(Failure, TheCodeCountsBeforeTheStatus) {
  EXPECT_EQ(classify("InsufficientInstanceCapacity", 500), Reaction::kNextZone);
  EXPECT_EQ(classify("RequestLimitExceeded", 503), Reaction::kRetry);
  EXPECT_EQ(classify("ThrottlingException", 400), Reaction::kRetry);
  EXPECT_EQ(classify("VcpuLimitExceeded", 400), Reaction::kNextRegion);
  EXPECT_EQ(classify("RequestExpired", 400), Reaction::kRenewCredentials);
  EXPECT_EQ(classify("UnauthorizedOperation", 403), Reaction::kStop);
  EXPECT_EQ(classify("SomethingNew", 502), Reaction::kRetry);
}

TEST(Failure, ReadsEveryKindOfBody) {
  const auto code_of = [](const std::string& body) { return failure_from_reply("ec2:X", "r", 400, body).code(); };
  EXPECT_EQ(code_of("<Response><Errors><Error><Code>A</Code></Error></Errors></Response>"), "A");
  EXPECT_EQ(code_of("<ErrorResponse><Error><Type>Sender</Type><Code>B</Code></Error></ErrorResponse>"), "B");
  EXPECT_EQ(code_of(R"({"__type": "com.amazon#C", "message": "m"})"), "C");
  EXPECT_FALSE(failure_from_reply("ec2:X", "r", 403, "<html>Proxy says no").is_refusal());
}

TEST(ConfigFile, FollowsTheCliSyntax) {
  const Sections sections = parse_config_file(
      "[default]\nregion = old\n[profile default]\nREGION: us-east-1 # kept\n; comment\n[profile \"a b\"]\ntoken = "
      "x==\n"
      "[services s]\nec2 =\n  endpoint_url = http://h:1\n",
      "config");
  EXPECT_EQ(sections.at("default"), (Section{{"region", "us-east-1 # kept"}}));
  EXPECT_EQ(sections.at("profile a b").at("token"), "x==");
  EXPECT_EQ(sections.at("services s").at("ec2.endpoint_url"), "http://h:1");
  EXPECT_TRUE(fails_with("config:2:", [] { parse_config_file("[a]\nsecret\n", "config"); }));
}

TEST(ConfigFile, TitlesAreSplitAsByAShellButOnlyInTheConfigFile) {
  const auto titles = [](ConfigKind kind) {
    Words names;
    for (const auto& section : parse_config_file(
             "[profile 'a b']\n[profile c\\ d]\n[profile e f]\n[profile g's]\n[ default ]\n[profile\t\"h\" ]", "-",
             kind))
      names.push_back(section.first);
    return names;
  };
  EXPECT_EQ(titles(ConfigKind::kConfig), (Words{"profile a b", "profile c d", "profile h"}));
  EXPECT_EQ(titles(ConfigKind::kCredentials),
            (Words{" default ", "profile\t\"h\" ", "profile 'a b'", "profile c\\ d", "profile e f", "profile g's"}));
}

TEST(ConfigFile, AValueOnTheNextLineIsRefusedThere) {
  EXPECT_TRUE(fails_with("config:3:", [] { parse_config_file("[default]\nregion =\n  us-east-1\n", "config"); }));
}

TEST(Quotas, LongPrefixesComeBeforeTheStandardLetters) {
  EXPECT_EQ(vcpu_quota("dl1.24xlarge", false).code, "L-6E869C2A");
  EXPECT_EQ(vcpu_quota("trn1.2xlarge", false).code, "L-2C3B7624");
  EXPECT_EQ(vcpu_quota("t3.micro", false).code, "L-1216C47A");
}

TEST(Owner, IsTheSameFromOneLoginToTheNext) {
  EXPECT_EQ(ec2::owner_of({"1", "arn:aws:sts::1:assumed-role/ml/botocore-session-17"}),
            "arn:aws:sts::1:assumed-role/ml");
  EXPECT_EQ(ec2::owner_of({"1", "arn:aws:sts::1:assumed-role/sso/user-a"}), "arn:aws:sts::1:assumed-role/sso/user-a");
}

}  // namespace
}  // namespace rrun::aws
