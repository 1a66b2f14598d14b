#include <set>
#include "request/job_file.hpp"
#include "request/series.hpp"
#include "support.hpp"

namespace rrun {
namespace {

SeriesRequest series_of(const std::string& job_file) {
  return build_series(parse_job_file("no_source: true\n" + job_file, "rrun.yaml", "/"), "/").value();
}

Words trials_of(const std::string& keys) {
  return each_of(series_of("command: [echo, '{a}', '{b}']\n" + keys).members,
                 [](const MemberJob& trial) { return join(trial.params, " "); });
}

TEST(Matrix, ChosenCombinationsAreJustThose) {
  EXPECT_EQ(trials_of("matrix: [{a: 1, b: 'x,y'}, {b: 4, a: 3}]"), (Words{"a=1 b=x,y", "a=3 b=4"}));
  EXPECT_TRUE(fails_with("names of the first", [] { trials_of("matrix: [{a: 1, b: 2}, {a: 3}]"); }));
  EXPECT_TRUE(fails_with("one value for each name", [] { trials_of("matrix: [{a: [1, 2]}]"); }));
  EXPECT_TRUE(fails_with("expected a combination", [] { trials_of("matrix: [{a: 1}, b=2]"); }));
}

TEST(Matrix, SamplesAreDifferentRepeatableAndInTheirRanges) {
  const std::string ranges = "matrix: {a: '1e-5..1e-1:log', b: 1..3}\n";
  const Words all = trials_of(ranges + "samples: 400");
  EXPECT_EQ(std::set(all.begin(), all.end()).size(), 400);
  EXPECT_EQ(trials_of(ranges + "samples: 5"), Words(all.begin(), all.begin() + 5));
  EXPECT_NE(trials_of(ranges + "samples: 5\nseed: 1"), Words(all.begin(), all.begin() + 5));
  std::set<std::string> whole;
  int small = 0;
  for (const std::string& trial : all) {
    const double a = std::stod(trial.substr(2));
    EXPECT_TRUE(a >= 1e-5 && a <= 1e-1) << a;
    small += a < 1e-3 ? 1 : 0;
    whole.insert(split(trial, ' ')[1]);
  }
  EXPECT_NEAR(small, 200, 40);
  EXPECT_EQ(whole, (std::set<std::string>{"b=1", "b=2", "b=3"}));
}

TEST(Matrix, WhatCannotBeDrawnIsRefused) {
  EXPECT_TRUE(fails_with("the 4 different trials", [] { trials_of("matrix: {a: [x, y], b: 1..2}\nsamples: 5"); }));
  EXPECT_TRUE(fails_with("above 0", [] { trials_of("matrix: {a: '0..1:log'}\nsamples: 1"); }));
  EXPECT_TRUE(fails_with("low to high", [] { trials_of("matrix: {a: 2..1}\nsamples: 1"); }));
  EXPECT_TRUE(fails_with("limit of 1000", [] { trials_of("matrix: {a: 0.0..1}\nsamples: 1001"); }));
  EXPECT_TRUE(fails_with("would change nothing", [] { trials_of("matrix: {a: [1], seed: [1, 2]}"); }));
}

TEST(Matrix, ARangeWithoutSamplesIsOneValueWithAWarning) {
  const SeriesRequest series = series_of("command: echo {a}\nmatrix: {a: 1..3}");
  EXPECT_EQ(series.members.at(0).params, Words{"a=1..3"});
  EXPECT_TRUE(contains(series.whole.warnings.at(0), "--samples"));
}

TEST(Matrix, AStagesTrialsAreMembersOfThePipeline) {
  const std::string stages = "stages:\n- {name: a, command: x}\n- {name: b, command: 'x {n}', matrix: {n: [1, 2]}}\n";
  const SeriesRequest series = series_of("stop_early: true\nparallel: 2\n" + stages);
  EXPECT_EQ(each_of(series.members, &MemberJob::name), (Words{"a", "b/trial-1", "b/trial-2"}));
  EXPECT_EQ(series.whole.warnings, Words());
  EXPECT_FALSE(series.members[0].job.stops_early_from);
  EXPECT_TRUE(series.members[2].job.stops_early_from);
  EXPECT_EQ(series.members[2].parallel, 2);
  EXPECT_TRUE(fails_with("belongs to one of them", [&] { series_of("matrix: {m: [1]}\n" + stages); }));
  EXPECT_TRUE(fails_with("no stage 'c'", [&] { series_of("from_stage: c\n" + stages); }));
  EXPECT_TRUE(fails_with("a name of its own", [&] { series_of(stages + "- {name: b, command: x}"); }));
  EXPECT_TRUE(fails_with("max_cost of its own",
                         [] { series_of("stages: [{name: b, command: 'x {n}', matrix: {n: [1]}, max_cost: 1}]"); }));
}

}  // namespace
}  // namespace rrun
