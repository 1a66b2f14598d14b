#pragma once

// Reads a run's samples.jsonl, in bounded memory. Lines that are torn or damaged are skipped.

#include <functional>
#include <map>
#include <optional>

#include "base/fd.hpp"
#include "wire/sample.hpp"

namespace rrun {

void for_each_sample(const fs::path& file, const std::function<void(const Sample&)>& take);
std::optional<Sample> newest_sample(const fs::path& file);

// What one device did while the job ran. Times count only the samples that have its load.
struct DeviceTotals {
  bool is_of_job = false;
  bool was_used = false;  // it worked, or at least held a model
  Seconds measured{0};
  Seconds idle{0};
  Seconds at_full_load{0};  // the time that its work would have taken at 100 %
};

struct UsageTotals {
  std::map<int, DeviceTotals> devices;  // by index
  Seconds sampled{0};
  Seconds before_first_work{0};  // while all of the job's devices were idle
  Seconds after_last_work{0};
  bool saw_work = false;

  void add(const Sample& sample);
};
UsageTotals usage_totals(const fs::path& file);

}  // namespace rrun
