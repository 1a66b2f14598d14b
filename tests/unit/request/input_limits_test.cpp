// Input that would grow without bound is refused with its limit, or read in proportion to its size.

#include "accel/usage.hpp"
#include "base/units.hpp"
#include "job/payload.hpp"
#include "metrics/reader.hpp"
#include "request/job_file.hpp"
#include "request/request.hpp"
#include "request/series.hpp"
#include "support.hpp"
#include "target/ec2/api/credentials.hpp"

namespace rrun {
namespace {

// {} in `part` is its number.
std::string many(std::string_view part, int count) {
  std::string text;
  for (int number = 0; number < count; ++number) text += replace_all(part, "{}", std::to_string(number));
  return text;
}

// Checks every job of the file, and counts them.
std::size_t jobs_in(const std::string& yaml) {
  const Settings settings = parse_job_file(yaml, "rrun.yaml", "/project");
  const auto series = build_series(settings, "/project");
  resolve_payload(series ? series->members.back().job : build_request(settings, "/project").job, {});
  return series ? series->members.size() : 1;
}

testing::AssertionResult is_refused(const std::string& yaml, std::string_view limit) {
  return fails_with(limit, [&] { jobs_in(yaml); });
}

std::string thousand_trials() { return "matrix: {a: [" + many("{},", 1000) + "]}\n"; }

TEST(InputLimits, AnAliasInsideItselfIsRefused) {
  for (const char* yaml : {"command: [&a {*a : }]", "env: &a {<<: *a}", "&a {<<: [*a, *a]}", "stages: [&a {*a : }]"})
    EXPECT_TRUE(is_refused(yaml, "rrun.yaml:1: aliases are nested deeper than the limit of 5")) << yaml;
}

TEST(InputLimits, AliasesOfNothingAreCountedToo) {
  const std::string lines = "stages:\n- &s {name: a, setup: [" + many("'',", 20'000) + "]}\n" + many("- *s\n", 4000);
  EXPECT_TRUE(is_refused(lines, "more than the limit"));
  const std::string merges = "env: {<<: [&a {}, &b {<<: [" + many("*a,", 20'000) + "]}, " + many("*b,", 20'000) + "]}";
  EXPECT_TRUE(is_refused(merges, "more than the limit"));
}

TEST(InputLimits, AJobFileHasTenThousandValues) {
  EXPECT_EQ(jobs_in("command: [" + many("x,", 10'000) + "]"), 1);
  EXPECT_TRUE(is_refused("command: [" + many("x,", 10'001) + "]", "limit of 10000 values"));
}

TEST(InputLimits, APipelineHasAThousandStages) {
  EXPECT_EQ(jobs_in("command: x\nstages:\n" + many("- name: s{}\n", 1000)), 1000);
  EXPECT_TRUE(
      is_refused("command: x\nstages:\n" + many("- name: s{}\n", 9900), "9900 stages, more than the limit of 1000"));
}

TEST(InputLimits, ASeriesIsMeasuredBeforeItIsMade) {
  const std::string variables = "env: [" + many("V{}=1,", 8900) + "]\n";
  for (const std::string& yaml :
       {"matrix: {a: [" + many("x", 100'000) + "]}\ncommand: [echo, '" + many("{a}", 50'000) + "']",
        thousand_trials() + "command: [echo, '{a}" + many("{", 100'000) + "']",
        thousand_trials() + variables + "command: x {a}",
        variables + "command: x\nstages:\n" + many("- name: s{}\n", 1000),
        "command: x\nmatrix: {a: [" + many("{},", 1000) + "], " + many("n{}: 1,", 8000) + "}"}) {
    EXPECT_TRUE(is_refused(yaml, "more than the limit of 1000000 values or 32.0 MiB")) << yaml.substr(0, 40);
  }
  EXPECT_EQ(jobs_in("matrix: {a: [1, 2]}\ncommand: [echo, '{a}" + many("{", 100'000) + "']"), 2);
}

TEST(InputLimits, WhatLinuxWouldRefuseIsRefusedBeforeTheLaunch) {
  const std::string large = many("x", 100'000);
  EXPECT_TRUE(is_refused("matrix: {a: [" + large + "]}\ncommand: [x, '{a}{a}']", "128 KiB"));
  EXPECT_TRUE(is_refused("command: x\nsetup: " + large + large, "the setup script is longer than the 128 KiB"));
  EXPECT_TRUE(is_refused("matrix: {a: [" + large + "]}\ncommand: [x, " + many("'{a}',", 30) + "]", "2 MiB"));
}

TEST(InputLimits, ListsHaveAHundredItems) {
  EXPECT_TRUE(is_refused("command: x\ninput: [" + many("'i{}=host:x',", 101) + "]", "limit of 100 inputs"));
  EXPECT_TRUE(is_refused("command: x\non: ssh://" + many("h{},", 20'000), "limit of 100 names"));
  EXPECT_TRUE(is_refused("command: x\nregion: " + many("r-{},", 20'000), "limit of 100 names"));
}

Metrics metrics_of_state(const std::string& state) {
  const TemporaryFolder results;
  put_file(results.path() / "trainer_state.json", state);
  return last_values(read_curves(metric_files_in(results.path())));
}

TEST(InputLimits, ATrainerStateIsReadOneEntryAtATime) {
  EXPECT_EQ(metrics_of_state(std::string(10 * kMiB, '[')), Metrics());
  const std::string others = R"("other": [)" + many(R"({"loss": {}},)", 100'000) + "{}]";
  EXPECT_EQ(metrics_of_state("{" + others + R"(, "log_history": [{"loss": 0.5, "note": "\"}]"}], )" + others + "}"),
            (Metrics{{"loss", 0.5}}));
  const std::string deep = R"({"a": 1, "b": )" + many("[", 1000) + many("]", 1000) + "}";
  const std::string large = R"({"c": 1, "d": ")" + std::string(2 * kMiB, 'x') + "\"}";
  EXPECT_EQ(metrics_of_state(R"({"log_history": [)" + deep + "," + large + R"(, {"loss": 2}, {"torn": 1)"),
            (Metrics{{"loss", 2}}));
}

TEST(InputLimits, DeepJsonFromAToolIsNone) {
  const std::string deep = std::string(kMiB, '[') + std::string(kMiB, ']');
  EXPECT_TRUE(measure_devices("neuron", [&](const Words&) { return Finished{0, deep}; }).empty());
  EXPECT_TRUE(fails_with("printed no credentials", [&] { aws::parse_helper_output(deep, "it"); }));
}

}  // namespace
}  // namespace rrun
