#include "accel/usage.hpp"

#include <map>

#include "agent/keep/sampler.hpp"
#include "analysis/metrics.hpp"
#include "analysis/samples.hpp"
#include "base/files.hpp"
#include "base/units.hpp"
#include "support.hpp"

namespace rrun {
namespace {

// "INDEX:BUSY:USED" for each device. A command gets the output of the first key that it contains.
std::string usage_from(std::string_view vendor, const std::map<std::string, std::string>& outputs) {
  const auto ask = [&](const Words& words) {
    for (const auto& [part, output] : outputs) {
      if (contains(join(words, " "), part)) return Finished{0, output};
    }
    return Finished{127};
  };
  const auto text = [](std::optional<double> value) { return value ? fmt::format("{}", *value) : "?"; };
  Words devices;
  for (const DeviceUsage& device : measure_devices(vendor, ask)) {
    devices.push_back(fmt::format("{}:{}:{}", device.index, text(device.busy_percent), text(device.memory_used_mib)));
  }
  return join(devices, " ");
}

TEST(Usage, AValueThatNvidiaDoesNotTellIsNotZero) {
  const char* table = R"(index, utilization.gpu [%], memory.used [MiB], memory.total [MiB]
0, 97 %, 39000 MiB, 40960 MiB
1, [Not Supported], [N/A], 40960 MiB
)";
  EXPECT_EQ(usage_from("nvidia", {{"nvidia-smi", table}}), "0:97:39000 1:?:?");
  EXPECT_EQ(usage_from("nvidia", {{"nvidia-smi", "Failed to initialize NVML: Driver, library\nmismatch, sorry"}}), "");
  EXPECT_EQ(usage_from("nvidia", {}), "");
  EXPECT_EQ(usage_from("none", {{"", table}}), "");
}

TEST(Usage, AGaudiCardWithNothingOnItIsIdleWhateverItsLoad) {
  const char* table = R"(index, utilization.aip [%], memory.used [MiB], memory.total [MiB]
1, 16 %, 32766 Mib, 32768 Mib
0, 16 %, 512 Mib, 32768 Mib
)";
  EXPECT_EQ(usage_from("gaudi", {{"hl-smi", table}}), "0:0:512 1:16:32766");
}

TEST(Usage, AmdColumnsAreFoundByName) {
  EXPECT_EQ(usage_from("amd", {{"monitor", "gpu,gfx,gfx_clock,vram_used,vram_total\n0,10,132,283,196300\n"}}),
            "0:10:283");
  EXPECT_EQ(usage_from("amd", {{"monitor", "gpu,gfx_clk,gfx,vram_used\r\n0,132,N/A,283\r\n"}}), "0:?:283");
}

constexpr const char* kSecondNeuronHeld = R"([{"neuron_device": 0, "nc_count": 2, "neuron_processes": []},
  {"neuron_device": 1, "nc_count": 2, "neuron_processes": [{"pid": 7}]}])";

std::string neuron_report_for_core(const std::string& core) {
  return replace_all(R"({"neuron_runtime_data": [{"report": {)"
                     R"("neuroncore_counters": {"neuroncores_in_use": {"CORE": {"neuroncore_utilization": 80}}},)"
                     R"("memory_used": {"neuron_runtime_used_bytes": {"usage_breakdown": {"neuroncore_memory_usage":)"
                     R"({"CORE": {"constants": 1048576, "tensors": 2097152}}}}}}}]})",
                     "CORE", core);
}

TEST(Usage, NeuronCoresAddUpToTheirDevice) {
  const std::string reports = "{}\n" + neuron_report_for_core("3") + "\n{\"torn";
  EXPECT_EQ(usage_from("neuron", {{"neuron-ls", kSecondNeuronHeld}, {"neuron-monitor", reports}}), "0:0:? 1:40:3");
}

TEST(Usage, AHeldNeuronDeviceIsNeverGuessedToBeIdle) {
  for (const std::string& report :
       {std::string(), std::string(R"({"neuron_runtime_data": [5]})"), neuron_report_for_core("0")}) {
    EXPECT_EQ(usage_from("neuron", {{"neuron-ls", kSecondNeuronHeld}, {"neuron-monitor", report}}), "0:0:? 1:?:?");
  }
}

Sample ten_seconds_at(std::optional<double> own_load) {
  Sample sample{.seconds = 10s, .job_devices = {0}};
  sample.devices = {{0, own_load}, {1, 100}};
  return sample;
}

TEST(Samples, TotalsKeepTheWaitBeforeAndAfterTheJobsOwnWorkApart) {
  const TemporaryFolder folder;
  std::string lines = "{\"torn\n[]\n";
  for (const double load : {0, 0, 50, 0, 100, 0}) lines += sample_line(ten_seconds_at(load)) + "\n";
  put_file(folder.path() / "samples", lines + sample_line(ten_seconds_at(std::nullopt)) + "\n{\"time\": 1");
  const UsageTotals totals = usage_totals(folder.path() / "samples");
  EXPECT_EQ(totals.sampled, 70s);
  EXPECT_EQ(totals.before_first_work, 20s);
  EXPECT_EQ(totals.after_last_work, 10s);
  EXPECT_EQ(totals.devices.at(0).measured, 60s);
  EXPECT_EQ(totals.devices.at(0).idle, 40s);
  EXPECT_EQ(totals.devices.at(0).at_full_load, 15s);
  EXPECT_FALSE(totals.devices.at(1).is_of_job);
  EXPECT_FALSE(newest_sample(folder.path() / "samples").value().devices.at(0).busy_percent);
}

TEST(Sampler, MeasuresThisMachineAndCallsNoAbsentDeviceIdle) {
  const TemporaryFolder folder;
  const fs::path file = folder.path() / "samples";
  const agent::Sampler on_full_disk("/dev/full", "/nowhere", "none", {});
  const agent::Sampler sampler(file, folder.path(), "none", {0});
  for (const Instant give_up_at = now() + 60s; !newest_sample(file) && now() < give_up_at;) pause(20ms);
  const Sample sample = newest_sample(file).value();
  EXPECT_GE(sample.cpus, 1);
  EXPECT_GT(sample.memory_used_bytes, kMiB);
  EXPECT_GT(sample.memory_total_bytes, sample.memory_used_bytes);
  EXPECT_GT(sample.disk_total_bytes, sample.disk_used_bytes);
  EXPECT_FALSE(sampler.devices_last_seen_idle_since());
}

TEST(Lines, OneThatIsTooLongIsSkippedWhole) {
  const TemporaryFolder folder;
  put_file(folder.path() / "log", "a\n" + std::string(3 * kMiB, 'x') + "\nb\nlast");
  Words lines;
  for_each_line(folder.path() / "log", [&](std::string_view line) { lines.emplace_back(line.substr(0, 9)); });
  EXPECT_EQ(lines, (Words{"a", "b", "last"}));
  EXPECT_EQ(read_end_of(folder.path() / "log", 9), "b\nlast");
}

Metrics metrics_of(const std::map<std::string, std::string>& files) {
  const TemporaryFolder results;
  for (const auto& [path, content] : files) put_file(results.path() / path, content);
  return final_metrics(metric_files_in(results.path()));
}

std::string state_with_loss(int loss) {
  return fmt::format(R"({{"max_steps": 9, "stateful_callbacks": {{"Control": {{"patience": 3}}}},
    "log_history": [{{"step": 1, "epoch": 0.5, "loss": 99}}, {{"step": 2, "loss": {}}}]}})",
                     loss);
}

TEST(Metrics, TheFinalStateBeatsCheckpointsAndTheNewestOfThoseTheRest) {
  std::map<std::string, std::string> files = {{"out/checkpoint-900/trainer_state.json", state_with_loss(1)},
                                              {"out/checkpoint-1000/trainer_state.json", state_with_loss(2)}};
  EXPECT_EQ(metrics_of(files), (Metrics{{"loss", 2}}));
  files["out/deep/er/trainer_state.json"] = state_with_loss(3);
  files["out/all_results.json"] = R"({"eval_f1": 0.5, "note": "text", "done": true})";
  files["metrics.json"] = R"({"loss": 7})";
  EXPECT_EQ(metrics_of(files), (Metrics{{"eval_f1", 0.5}, {"loss", 3}}));
  EXPECT_EQ(metrics_of({{"metrics.json", R"({"loss": 7})"}}), (Metrics{{"loss", 7}}));
}

TEST(Metrics, LinesAreReadAsPythonAndWindowsWriteThem) {
  const std::string lines =
      "\xef\xbb\xbf{\"first\": 1, \"loss\": 2, \"acc\": 0.5}\r\n\r\n7\r\n"
      R"({"loss": NaN, "up": Infinity, "down": -Infinity, "acc": null, "a \"NaN\" \\": 4})"
      "\r\n{\"acc\": 0.9";
  EXPECT_EQ(metrics_of({{"metrics.jsonl", lines}}), (Metrics{{"first", 1}, {"acc", 0.5}, {R"(a "NaN" \)", 4}}));
}

TEST(Metrics, WhatCannotBeReadGivesNone) {
  EXPECT_EQ(final_metrics(metric_files_in("/nowhere")), Metrics());
  EXPECT_EQ(metrics_of({{"all_results.json", std::string(100000, '[')}, {"trainer_state.json/file", ""}}), Metrics());
  const TemporaryFolder folder;
  put_file(folder.path() / "private", R"({"secret": 1})");
  fs::create_symlink("private", folder.path() / "metrics.jsonl");
  EXPECT_EQ(final_metrics(metric_files_in(folder.path())), Metrics());
}

TEST(Metrics, ALongCurveIsThinnedAndKeepsItsEnds) {
  const TemporaryFolder results;
  std::string lines;
  for (int step = 1; step <= 3000; ++step)
    lines += fmt::format("{{\"step\": {0}, \"loss\": -{0}, \"m{0}\": 1}}\n", step);
  put_file(results.path() / "metrics.jsonl", lines);
  const auto curves = metric_curves(metric_files_in(results.path()));
  ASSERT_EQ(curves.size(), 1);
  const Curve& loss = curves.at("loss");
  EXPECT_EQ(loss.axis, "step");
  EXPECT_EQ(loss.points.size(), 376);
  EXPECT_EQ(loss.points.front().at, 1);
  EXPECT_EQ(loss.points.back().value, -3000);
  EXPECT_EQ(final_metrics(metric_files_in(results.path())).size(), 100);
}

}  // namespace
}  // namespace rrun
