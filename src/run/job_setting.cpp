#include "run/job_setting.hpp"

#include "base/error.hpp"
#include "base/shell.hpp"
#include "job/target.hpp"

namespace rrun {

wire::Devices devices_of(const InstancePlan& plan, const wire::Devices& surveyed) {
  if (plan.type.empty()) return surveyed;
  const bool is_known = surveyed.vendor == plan.vendor && !surveyed.driver.empty();
  return {plan.vendor, plan.devices, is_known ? surveyed.driver : driver_in_ami_name(plan.ami_name)};
}

ImageChoice choose_image(const Job& job, const InstancePlan& plan, const wire::Devices& devices) {
  if (job.image == "none") return {};
  if (!job.image.empty() || !is_ec2(job.on)) return {job.image};
  if (auto choice = vendor_by_id(devices.vendor).choose_image(devices.driver, plan.architecture)) return *choice;
  throw Error(fmt::format("no image is known to fit the {} driver of this AMI (version: {})", devices.vendor,
                          devices.driver.empty() ? "unknown" : devices.driver),
              "Name one with --image.");
}

wire::Start make_start(const RunRecord& run, const Payload& payload, const wire::Devices& devices,
                       const ImageChoice& image) {
  const Vendor& vendor = vendor_by_id(devices.vendor);
  wire::Start start{.command = payload.command,
                    .setup = payload.setup,
                    .variables = vendor.variables,
                    .image = image.image,
                    .docker_args = run.job.runtime_args ? shell_split(*run.job.runtime_args) : vendor.docker_args,
                    .outputs = run.job.outputs,
                    .grace = run.job.grace};
  append(start.docker_args, payload.docker_args);
  Variables& variables = start.variables;
  variables["PYTHONUNBUFFERED"] = "1";  // its output is a pipe, where Python would hold prints back
  if (!image.packages.empty()) variables["RRUN_VENDOR_PACKAGES"] = image.packages;
  for (const auto& [name, value] : payload.variables) variables[name] = value;
  variables["RRUN_RUN_ID"] = run.id;
  variables["RRUN_ATTEMPT"] = std::to_string(run.attempts);
  variables["RRUN_ACCELERATOR"] = vendor.id;
  variables["RRUN_NUM_DEVICES"] = std::to_string(devices.count);
  variables["RRUN_NODE_RANK"] = "0";
  variables["RRUN_NUM_NODES"] = "1";
  variables["RRUN_NODE_IPS"] = "127.0.0.1";
  return start;
}

}  // namespace rrun
