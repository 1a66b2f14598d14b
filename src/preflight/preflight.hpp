#pragma once

// Whether a job can work on a machine, and with what. Pure: `launch` and `doctor` both act on it.

#include <cstdint>
#include <string>
#include <vector>

#include "accel/allocation.hpp"
#include "ledger/records.hpp"
#include "wire/messages.hpp"

namespace rrun {

struct Check {
  std::string name;     // devices, free, ranks, image, runtime or disk
  std::string finding;  // what is so, or what is wrong
  bool passed = true;
  std::string cure;
};

// It passes with what `examine` returns, and fails with what that throws.
Check run_check(const std::string& name, const std::function<std::string()>& examine);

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
Preflight preflight(const Job& job, const InstancePlan& plan, const wire::Host& host, std::uint64_t disk_free,
                    std::uint64_t disk_needed, RunKind kind = RunKind::kJob);

// On EC2 the type says what the devices are, so an AMI without a status tool still works.
Inventory inventory_of(const InstancePlan& plan, const Inventory& surveyed);

ImageChoice choose_image(const Job& job, const Inventory& inventory, std::string_view architecture);

}  // namespace rrun
