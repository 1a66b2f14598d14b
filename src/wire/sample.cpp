#include "wire/sample.hpp"

#include "base/codec.hpp"

namespace rrun {

void name_keys(DeviceUsage& it, Keys& key) {
  key("index", it.index);
  key("busy_percent", it.busy_percent);
  key("memory_used_mib", it.memory_used_mib);
  key("memory_total_mib", it.memory_total_mib);
}

void name_keys(Sample& it, Keys& key) {
  key("time", it.time);
  key("seconds", it.seconds);
  key("cpus", it.cpus);
  key("cpu_percent", it.cpu_percent);
  key("memory_used_bytes", it.memory_used_bytes);
  key("memory_total_bytes", it.memory_total_bytes);
  key("disk_used_bytes", it.disk_used_bytes);
  key("disk_total_bytes", it.disk_total_bytes);
  key("devices", it.devices);
  key("job_devices", it.job_devices);
}

std::string sample_line(const Sample& sample) { return to_json_text(Json(sample)); }

std::optional<Sample> parse_sample(std::string_view line) try {
  const Json fields = Json::parse(line);
  return fields.contains("time") ? std::optional(fields.get<Sample>()) : std::nullopt;
} catch (const Json::exception&) {
  return std::nullopt;
}

}  // namespace rrun
