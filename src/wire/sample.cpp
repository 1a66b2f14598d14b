#include "wire/sample.hpp"

#include "base/codec.hpp"

namespace rrun {

RRUN_FIELDS(DeviceUsage, index, busy_percent, memory_used_mib, memory_total_mib)
RRUN_FIELDS(Sample, time, seconds, cpus, cpu_percent, memory_used_bytes, memory_total_bytes, disk_used_bytes,
            disk_total_bytes, devices, job_devices)

std::string sample_line(const Sample& sample) { return to_json_text(Json(sample)); }

std::optional<Sample> parse_sample(std::string_view line) try {
  const Json fields = Json::parse(line);
  return fields.contains("time") ? std::optional(fields.get<Sample>()) : std::nullopt;
} catch (const Json::exception&) {
  return std::nullopt;
}

}  // namespace rrun
