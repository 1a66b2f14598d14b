#include "request/job_file.hpp"
#include "job/command.hpp"
#include "job/payload.hpp"
#include "request/request.hpp"
#include "support.hpp"
#include "text/text_file.hpp"

namespace rrun {
namespace {

Job job_from(const std::string& yaml) {
  return build_request(parse_job_file(normalise_text(yaml), "rrun.yaml", "/project"), "/project").job;
}

TEST(JobFile, ScalarsKeepTheirSpelling) {
  const Job job = job_from(
      "\xef\xbb\xbf"
      "command: [x, 3.10, 1e-5, no, null, ~, 010]\r\nenv: {A: 3.10, B: no}\r\n");
  EXPECT_EQ(job.command, (Words{"x", "3.10", "1e-5", "no", "null", "~", "010"}));
  EXPECT_EQ(job.env, (Words{"A=3.10", "B=no"}));
}

TEST(JobFile, APlaceholderNeedsNoQuotes) {
  const Job job = job_from("command: [x, {lr}]\nparams:\n  size: {size}\n");
  EXPECT_EQ(job.command, (Words{"x", "{lr}"}));
  EXPECT_EQ(job.params, Words{"size={size}"});
}

TEST(JobFile, EscapesAreUnicode) {
  EXPECT_EQ(job_from(R"(command: [x, "\_à\N\xe9…\_", '\_'])").command, (Words{"x", "\u00a0à\xc2\x85é…\u00a0", "\\_"}));
}

TEST(JobFile, BlankLinesAtTheEndOfAQuoteAreKeptOrRefused) {
  EXPECT_EQ(job_from("command: [x, 'it''s\n\n  ', \"\\\"\\n\\n\"]").command, (Words{"x", "it's\n", "\"\n\n"}));
  EXPECT_TRUE(fails_with("rrun.yaml:2: a quoted value ends in blank lines",
                         [] { job_from("name: a\ncommand: [x, 'it''s\n\n\n  ']"); }));
}

TEST(JobFile, MergesKeysAsYamlDoes) {
  EXPECT_EQ(job_from("command: x\ntag: &a {A: 1, B: 1}\nenv: {B: 3, <<: [*a, {A: 2, C: 2}]}").env,
            (Words{"A=1", "C=2", "B=3"}));
  const Settings stages = parse_job_file("stages:\n- &a {name: a, image: x}\n- {<<: *a, name: b}", "rrun.yaml", "/");
  Words said;
  for (const Setting& setting : stages)
    said.push_back(fmt::format("{} {}={}", setting.stage, setting.key, setting.value));
  EXPECT_EQ(said, (Words{"1 name=a", "1 image=x", "2 image=x", "2 name=b"}));
  EXPECT_TRUE(fails_with("rrun.yaml:2: << takes keys", [] { job_from("command: x\nenv: {<<: a}"); }));
}

TEST(JobFile, ErrorsNameLineAndCure) {
  EXPECT_EQ(error_of([] { job_from("command: x\nimgae: y\n"); }),
            "rrun.yaml:2: unknown key 'imgae' | Did you mean image?");
  EXPECT_TRUE(
      fails_with("rrun.yaml:2: grace: 'soon' is not a duration", [] { job_from("command: x\ngrace: soon\n"); }));
  EXPECT_TRUE(fails_with("rrun.yaml:2: 'name' is given twice", [] { job_from("name: a\nname: b\n"); }));
  EXPECT_TRUE(fails_with("rrun.yaml:3: a value is missing", [] { job_from("command:\n- x\n-\n\n# c\nname: a\n"); }));
  EXPECT_TRUE(fails_with("limit of 5 levels", [] { job_from("command: " + std::string(5000, '[')); }));
}

TEST(JobFile, AliasesCannotExpandWithoutEnd) {
  std::string yaml = "name: &big " + std::string(100'000, 'x') + "\ncommand: [";
  for (int i = 0; i < 1000; ++i) yaml += "*big,";
  EXPECT_TRUE(fails_with("more than the limit", [&] { job_from(yaml + "]"); }));
}

TEST(JobFile, OnlyEc2HasADefaultTimeLimit) {
  EXPECT_EQ(job_from("command: x\non: g5.xlarge").limits.max_time, 24h);
  EXPECT_EQ(job_from("command: x\non: g5.xlarge\nmax_time: none").limits.max_time, kForever);
  EXPECT_EQ(job_from("command: x").limits.max_time, kForever);
}

TEST(Params, BecomeFlags) {
  const Job job = job_from("command: x\nparams: {lr: 3e-5, fp16: true, off: false, word: 'true', n: -1, dims: [1, 2]}");
  EXPECT_EQ(params_to_arguments(job.params),
            (Words{"--lr", "3e-5", "--fp16", "--word", "true", "--n=-1", "--dims", "1", "2"}));
  EXPECT_EQ(params_to_arguments({"lr=1", "fp16", "lr=2", "!fp16"}), (Words{"--lr", "2"}));
}

TEST(Tokens, AreMaskedAndNotStored) {
  const std::string random = "aB3dE5fG7hXyZw0aB3dE5fG7hXyZw0aB3dE5fG7hXyZw0aB3";
  const std::vector<std::pair<std::string, std::string>> tokens = {{"hf_", random.substr(0, 34)},
                                                                   {"hf_", std::string(34, 'x')},
                                                                   {"ghp_", random.substr(0, 36)},
                                                                   {"github_pat_", random.substr(0, 22) + "_" + random},
                                                                   {"glpat-", "aB3dE-5fG7h_XyZw0-aB"},
                                                                   {"wandb_v1_", random.substr(0, 27) + "_" + random},
                                                                   {"sk-", "proj-" + random},
                                                                   {"sk-", "lf-01234567-89ab-cdef-0123-456789abcdef"},
                                                                   {"AKIA", to_upper(random.substr(0, 16))}};
  for (const auto& [prefix, secret] : tokens)
    EXPECT_EQ(mask_tokens(fmt::format("--token={}{} x", prefix, secret)), fmt::format("--token={}**** x", prefix));
  const Job stored = without_tokens(job_from("command: [login, hf_" + random.substr(0, 34) + "]"));
  EXPECT_TRUE(fails_with("does not store", [&] { resolve_payload(stored, {}); }));
}

TEST(Params, StayTextInAShellLine) {
  const Payload payload = resolve_payload(job_from("command: |\n  python x.py\nparams: {a: '$(id); x'}"), {});
  EXPECT_EQ(payload.command, (Words{"sh", "-c", "python x.py --a '$(id); x'\n"}));
}

}  // namespace
}  // namespace rrun
