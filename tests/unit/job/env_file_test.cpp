#include <map>

#include "job/env_file.hpp"
#include "support.hpp"

namespace rrun {
namespace {

TEST(EnvFile, ReadsWhatPeopleWrite) {
  const Variables read = parse_env_file("# c\nexport A = 1 # c\nB=\"x\\ny\" # c\nC='$a\\n'\nD=a#b\nE=\nF\nG=\"1\n2\"",
                                        ".env", {{"F", "f"}});
  EXPECT_EQ(read,
            (Variables{{"A", "1"}, {"B", "x\ny"}, {"C", "$a\\n"}, {"D", "a#b"}, {"E", ""}, {"F", "f"}, {"G", "1\n2"}}));
}

TEST(EnvFile, ReadsTheFormsOfDotenvAndCompose) {
  const std::map<std::string, std::string> values = {{R"(A='it\'s')", "it's"},
                                                     {"A='dogs\\'\nbone' # c", "dogs'\nbone"},
                                                     {R"(A="\a\b\f\v\\\q")", "\a\b\f\v\\\\q"},
                                                     {"'A'=1", "1"},
                                                     {"A: 1", "1"},
                                                     {"\fA\u00a0=\u00a01\u00a0", "1"},
                                                     {"A= # c", ""},
                                                     {R"(A='a\\b')", R"(a\\b)"},
                                                     {"A='C:\\dir\\'\n# it's a folder", "C:\\dir\\"}};
  for (const auto& [text, value] : values) EXPECT_EQ(parse_env_file(text, ".env", {}), (Variables{{"A", value}}));
  for (const char* line : {R"(B='it\'s a\\b')", "a.b=1", "https://host", "B='a'b'"})
    EXPECT_TRUE(fails_with(".env:2: ", [&] { parse_env_file(std::string("A=1\n") + line, ".env", {}); })) << line;
}

TEST(EnvFile, AnErrorShowsNoValue) {
  EXPECT_EQ(error_of([] { parse_env_file("A=1\nB=\"hunter2\n", ".env", {}); }),
            ".env:2: the quote is never closed | Close the quote.");
  EXPECT_FALSE(contains(error_of([] { parse_env_file("hunter2\n", ".env", {}); }), "hunter2"));
}

}  // namespace
}  // namespace rrun
