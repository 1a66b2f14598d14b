#include "agent/slurm/apptainer.hpp"
#include "agent/slurm/records.hpp"
#include "agent/slurm/scheduler.hpp"
#include "agent/slurm/submission.hpp"
#include "agent/slurm/verdict.hpp"
#include "support.hpp"

namespace rrun::agent::slurm {
namespace {

using wire::Ending;

std::string log_with(const std::string& last_try, const std::string& earlier_try = "") {
  return fmt::format("{0}\n{1}\n{0}\n{2}\n", kTryBegins, earlier_try, last_try);
}

std::string stopped(const std::string& why) {
  return fmt::format("slurmstepd: error: *** JOB 7 ON gpu1 CANCELLED AT 2026-01-01T10:00:00 {}***", why);
}

TEST(SlurmVerdict, EachEndHasItsOwnStateAndACure) {
  const std::vector<std::tuple<std::string, std::string, Ending, std::string>> cases = {
      {"TIMEOUT", "", Ending::kTimeLimit, "has reached its time limit"},
      {"", stopped("DUE TO TIME LIMIT "), Ending::kTimeLimit, "has reached its time limit"},
      {"CANCELLED by 0", "", Ending::kCancelled, "was cancelled by user 0"},
      {"", stopped(""), Ending::kCancelled, "was cancelled, and not through rrun"},
      {"COMPLETED", stopped("DUE TO PREEMPTION "), Ending::kInterrupted, "was preempted"},
      {"CANCELLED", stopped("DUE TO PREEMPTION "), Ending::kInterrupted, "was preempted"},
      {"NODE_FAIL", "", Ending::kInterrupted, "a node of the job has failed"},
      {"", "", Ending::kInterrupted, "has not said why"},
      {"COMPLETED", "", Ending::kInterrupted, "has ended as COMPLETED"}};
  for (const auto& [state, log, ending, words] : cases) {
    const wire::JobStatus end = end_by_slurm({.tries = 2}, "7", state, log_with(log, stopped("DUE TO NODE FAILURE ")));
    EXPECT_EQ(end.ending, ending) << state << log;
    EXPECT_TRUE(contains(end.detail, words) && !end.cure.empty() && !end.has_succeeded()) << end.detail;
  }
}

TEST(SlurmVerdict, OutOfMemoryIsTheCauseOnlyIfNothingElseStoppedTheJob) {
  const std::string killed = log_with("slurmstepd: error: Detected 1 oom-kill event(s) in StepId=7.0.");
  for (const char* state : {"", "FAILED", "OUT_OF_MEMORY"}) {
    const wire::JobStatus end = end_by_slurm({.tries = 1}, "7", state, killed);
    EXPECT_TRUE(end.ran_out_of_memory && end.exit_code == 137) << state;
  }
  EXPECT_EQ(end_by_slurm({.tries = 1}, "7", "TIMEOUT", killed).ending, Ending::kTimeLimit);
}

TEST(SlurmVerdict, AJobThatNeverStartedIsNotBlamedOnItsCommand) {
  EXPECT_EQ(end_by_slurm({}, "7", "FAILED", "").ending, Ending::kCouldNotRun);
  EXPECT_TRUE(contains(end_by_slurm({}, "7", "", "").detail, "Slurm no longer tells why"));
}

TEST(SlurmVerdict, OnlyALimitOfTheJobItselfIsHopeless) {
  for (const char* reason : {"PartitionTimeLimit", "QOSMaxWallDurationPerJobLimit", "QOSMaxGRESPerJob", "QOSMinGRES",
                             "AssocMaxCpuPerJobLimit", "QOSMaxGRESPerNode"})
    EXPECT_TRUE(is_hopeless(reason)) << reason;
  for (const char* reason : {"Resources", "Priority", "QOSMaxJobsPerUserLimit", "QOSMaxGRESPerUser", "AssocGrpGRES",
                             "PartitionDown", "JobHeldAdmin", "Dependency", "ReqNodeNotAvail, UnavailableNodes:gpu1"})
    EXPECT_FALSE(is_hopeless(reason)) << reason;
}

TEST(Squeue, HasAReasonAndAnEstimateOnlyForAJobThatWaits) {
  const auto rows = parse_queue("7_3|PENDING|1800000000|Resources|rrun-a\n8|RUNNING|N/A|None|rrun-b\n");
  ASSERT_EQ(rows.size(), 2);
  EXPECT_EQ((Words{rows[0].id, rows[0].name, rows[0].reason, rows[1].reason}),
            (Words{"7_3", "rrun-a", "Resources", ""}));
  EXPECT_TRUE(rows[0].expected_at == Instant(1800000000s) && !rows[1].expected_at);
}

TEST(Sbatch, HasCertainlySubmittedNothingOnlyIfItSaysWhy) {
  EXPECT_TRUE(is_refusal("sbatch: error: Batch job submission failed: Invalid account or account/partition"));
  EXPECT_FALSE(is_refusal("sbatch: error: Batch job submission failed: Socket timed out on send/recv operation"));
  EXPECT_FALSE(is_refusal("Killed"));
}

TEST(SealedStart, ShowsNoSecretAndOpensOnlyWithItsPad) {
  const wire::Start lead{.command = {"train", "--token=hf_typed"}, .variables = {{"TOKEN", "hf_secret"}}};
  const Sealed sealed = seal(lead);
  EXPECT_FALSE(contains_any(sealed.text + sealed.pad, {"hf_", "68665f736563726574"}));
  EXPECT_NE(seal(lead).text, sealed.text);
  EXPECT_EQ(unseal(sealed).variables, lead.variables);
  EXPECT_TRUE(fails_with("does not fit", [&] { unseal({sealed.text, "short"}); }));

  wire::Start trial = lead;
  trial.variables["LR"] = "1";
  const wire::Start on_disk = apart_from(lead, trial);
  EXPECT_TRUE(on_disk.command.empty() && on_disk.variables == (Variables{{"LR", "1"}}));
  EXPECT_EQ(together_with(lead, on_disk).variables, trial.variables);
  EXPECT_EQ(together_with(lead, on_disk).command, trial.command);
}

TEST(Apptainer, TellsTheImagesOwnCommand) {
  const wire::Image image =
      image_in_runscript("#!/bin/sh\nOCI_ENTRYPOINT='\"tini\" \"--\"'\nOCI_CMD='\"sh\" \"a b\"'\n");
  EXPECT_EQ(image.entrypoint, (Words{"tini", "--"}));
  EXPECT_EQ(image.command, (Words{"sh", "a b"}));
}

}  // namespace
}  // namespace rrun::agent::slurm
