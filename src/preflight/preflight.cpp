#include "preflight/preflight.hpp"

#include <algorithm>

#include "accel/diagnosis.hpp"
#include "accel/limits.hpp"
#include "base/hash.hpp"
#include "base/units.hpp"
#include "target/registry.hpp"

namespace rrun {
namespace {

constexpr std::uint64_t kLeastFreeSpace = 8 * kMiB;
constexpr const char* kPlainImage = "python:3.12";  // with git and a compiler

std::string within_limits(const Inventory& machine) {
  const Words limits = each_of(machine.limits, [](const auto& limit) { return limit.first + "=" + limit.second; });
  return limits.empty() ? "" : " within " + printable(join(limits, " and "));
}

// A computer whose driver is broken can still run a job that asks for no device.
std::string check_devices(const Job& job, const Inventory& machine) {
  const bool asks_for_some =
      job.devices ? *job.devices > 0 : traits_of(job).owns_devices || job.all_devices || !job.launcher.empty();
  if (!machine.fault.empty() && asks_for_some) {
    const std::vector<Diagnosis> known = diagnose(machine.fault, 1, false);
    throw Error(fmt::format("no {} device is visible: {}", machine.vendor, machine.fault),
                (known.empty() ? "Check that the driver is loaded." : known.front().cure) +
                    "\nTo run without devices: --devices 0");
  }
  if (!machine.fault.empty())
    return fmt::format("no {} device is visible, so none is used: {}", machine.vendor, machine.fault);
  if (machine.devices.empty()) return "no accelerator" + within_limits(machine);
  return fmt::format("{} x {}{}, driver {}", machine.devices.size(),
                     trim(machine.vendor + " " + machine.devices.front().name), within_limits(machine),
                     machine.driver.empty() ? "unknown" : machine.driver);
}

std::string check_free(const Job& job, bool watches_devices, Preflight& result) {
  const bool takes_what_is_free =
      !job.devices && !job.all_devices && job.launcher.empty() && !traits_of(job).owns_devices;
  const Inventory& machine = result.inventory;
  if (!machine.limits.empty() && job.devices > std::ssize(machine.devices)) {
    throw Error(
        fmt::format("the job needs {}, and there {} {}{}", count_of(static_cast<std::size_t>(*job.devices), "device"),
                    machine.devices.size() == 1 ? "is" : "are", machine.devices.size(), within_limits(machine)),
        "Lower --devices, or widen that variable if the other devices are yours to use.");
  }
  result.allocation =
      allocate(vendor_by_id(machine.vendor), machine.devices, {job.devices, takes_what_is_free, job.shares_devices});
  const Words& others = result.allocation.waiting_for;
  if (is_finite(job.idle_timeout) && watches_devices && result.allocation.devices.empty() && others.empty())
    throw Error("--idle-timeout watches the job's devices, and it has none", "Use --max-time instead.");
  return others.empty() ? count_of(result.allocation.devices.size(), "device") + " for the job"
                        : "the job would wait for run " + join(others, ", ");
}

std::string check_ranks(const Job& job, Preflight& result) {
  const Devices& devices = result.inventory.devices;
  const std::size_t count = result.allocation.waiting_for.empty()
                                ? result.allocation.devices.size()
                                : static_cast<std::size_t>(job.devices.value_or(devices.size()));
  const int places = count == 0 ? 0 : static_cast<int>(count) * devices.front().cores;
  result.procs = job.procs.value_or(std::max(places, 1));
  if (places > 0 && result.procs > places) {
    throw Error(fmt::format("{} ranks do not fit {}, which take {}", result.procs, count_of(count, "device"), places),
                "Lower --procs, or raise --devices.");
  }
  return job.launcher.empty()
             ? "no launcher"
             : fmt::format("{} under {}", count_of(static_cast<std::size_t>(result.procs), "rank"), job.launcher);
}

std::string check_image(const Job& job, const MachinePlan& plan, const wire::Host& host, Preflight& result) {
  const bool was_chosen = traits_of(job).is_container;  // before anything was known of the driver
  result.image = was_chosen ? choose_image(job, inventory_of(plan, {}), plan.architecture)
                            : choose_image(job, result.inventory, host.architecture);
  if (result.image.image.empty()) return "no container";
  const Vendor& vendor = vendor_by_id(result.inventory.vendor);
  const std::string misfit = vendor.explain_misfit != nullptr && job.devices != 0
                                 ? vendor.explain_misfit(result.inventory, result.image.image)
                                 : "";
  if (misfit.empty()) return result.image.image;
  const auto fitting = vendor.choose_image(result.inventory, host.architecture);
  throw Error(misfit, fitting ? fmt::format("Use --image {}{}", was_chosen ? "" : "auto, which is ", fitting->image)
                              : "Choose an image for that driver.");
}

std::string check_runtime(const Job& job, const wire::Host& host, const Preflight& result) {
  const Vendor& vendor = vendor_by_id(result.inventory.vendor);
  const std::string& runtime = vendor.runtime;
  if (result.image.image.empty() || traits_of(job).is_container || runtime.empty() || job.runtime_args ||
      job.devices == 0 || result.inventory.devices.empty())
    return "none is needed";
  if (!host.runtimes) return "unknown, as Docker does not answer";
  if (has(*host.runtimes, runtime)) return runtime + " is registered";
  throw Error(fmt::format("Docker has no {} runtime registered, so the container would have no devices", runtime),
              fmt::format("Install {}, add it to /etc/docker/daemon.json and restart Docker; or use --image none.",
                          vendor.runtime_package));
}

std::string check_disk(std::uint64_t free, std::uint64_t needed) {
  if (free >= needed + kLeastFreeSpace) return format_size(free) + " free";
  throw Error(
      fmt::format("the machine's disk has {} free, and the folder takes {}", format_size(free), format_size(needed)),
      "Free some space, exclude data, give a larger --disk, or choose another --remote-dir.");
}

}  // namespace

Inventory inventory_of(const MachinePlan& plan, const Inventory& surveyed) {
  if (plan.type.empty()) return surveyed;
  if (surveyed.vendor != plan.vendor && plan.vendor == "none") return {};
  Inventory machine =
      surveyed.vendor == plan.vendor ? surveyed : Inventory{plan.vendor, driver_in_image_name(plan.system_image_name)};
  for (int index = 0; surveyed.vendor != plan.vendor && index < plan.devices; ++index)
    machine.devices.push_back({index, index});
  for (Device& device : machine.devices) {
    if (device.name.empty()) device.name = plan.device_name;
  }
  return machine;
}

ImageChoice choose_image(const Job& job, const Inventory& inventory, std::string_view architecture) {
  if (!job.dockerfile.empty()) return {"rrun/built:" + content_hash(job.dockerfile).substr(0, 12)};
  if (job.image == "none" || (job.image.empty() && !traits_of(job).has_default_image)) return {};
  const Vendor& vendor = vendor_by_id(inventory.vendor);
  if (job.brings_its_own_environment() && vendor.has_public_wheels)
    return {traits_of(job).is_container ? kPlainImage : ""};
  const bool is_named = !is_one_of(job.image, {"", "auto"});
  const auto choice = vendor.choose_image(inventory, architecture);
  if (choice && (!is_named || choice->image == job.image)) return *choice;
  if (is_named) return {job.image};
  throw Error(fmt::format("no image is known to fit the machine's {} driver (version: {})", inventory.vendor,
                          inventory.driver.empty() ? "unknown" : inventory.driver),
              "Name one with --image.");
}

Job job_to_start(const RunRecord& run) {
  Job job = run.job;
  if (!run.project.deps) job.deps.clear();
  return job;
}

wire::Survey survey_for(const Job& job, const Variables& variables) {
  const bool has_container =
      !job.dockerfile.empty() || !is_one_of(job.image, {"", "none"}) ||
      (job.image.empty() && traits_of(job).has_default_image && !job.brings_its_own_environment());
  // A container numbers its --devices from zero, and a variable that stays below their count picks among those.
  const auto picks_inside = [&](const auto& limit) {
    return has_container && job.devices && std::ranges::all_of(split(limit.second, ','), [&](const std::string& name) {
             return parse_number(name).value_or(*job.devices) < *job.devices;
           });
  };
  Variables limits = limits_among(variables);
  std::erase_if(limits, picks_inside);
  return {.limits = limits,
          .asks_login = !traits_of(job).is_this_computer && !traits_of(job).owns_devices,
          .launch_limits = job.shell_limits};
}

Preflight preflight(const Job& job, const MachinePlan& plan, const wire::Host& host, std::uint64_t disk_free,
                    std::uint64_t disk_needed, RunKind kind) {
  Preflight result;
  result.inventory = inventory_of(plan, host.inventory);
  const auto check = [&result](const char* name, const std::function<std::string()>& examine) {
    result.checks.push_back(run_check(name, examine));
  };
  check("devices", [&] { return check_devices(job, result.inventory); });
  check("free", [&] { return check_free(job, kind == RunKind::kJob, result); });
  check("ranks", [&] { return check_ranks(job, result); });
  check("image", [&] { return check_image(job, plan, host, result); });
  check("runtime", [&] { return check_runtime(job, host, result); });
  check("disk", [&] { return check_disk(disk_free, disk_needed); });
  return result;
}

void Preflight::require() const {
  const auto failed = std::ranges::find(checks, false, &Check::passed);
  if (failed != checks.end()) throw Error(failed->finding, failed->cure);
}

}  // namespace rrun
