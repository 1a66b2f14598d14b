#include <map>

#include "accel/usage.hpp"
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

}  // namespace
}  // namespace rrun
