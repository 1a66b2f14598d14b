#pragma once

// Whether a job can work on a machine, and with what. Pure: `launch` and `doctor` both act on it.

#include <cstdint>
#include <vector>

#include "accel/allocation.hpp"
#include "ledger/records.hpp"
#include "target/backend.hpp"
#include "wire/messages.hpp"

namespace rrun {

struct Preflight {
  std::vector<Check> checks;
  Inventory inventory;
  ImageChoice image;  // none: the job runs without a container
  Allocation allocation;
  int procs = 1;

  // Throws the first check that did not pass.
  void require() const;
};

// `plan` is empty for a host of the user's.
Preflight preflight(const Job& job, const MachinePlan& plan, const wire::Host& host, std::uint64_t disk_free,
                    std::uint64_t disk_needed, RunKind kind = RunKind::kJob);

// The type of an acquired machine says what its devices are, so one without a status tool still works.
Inventory inventory_of(const MachinePlan& plan, const Inventory& surveyed);

ImageChoice choose_image(const Job& job, const Inventory& inventory, std::string_view architecture);

// Its job, less a --deps that has found nothing to install.
Job job_to_start(const RunRecord& run);

// What to ask a machine about the limits on its devices. `variables` are the job's own.
wire::Survey survey_for(const Job& job, const Variables& variables);

}  // namespace rrun
