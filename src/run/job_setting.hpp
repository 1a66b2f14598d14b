#pragma once

// Pure decisions about what a job runs in: its devices, image, Docker arguments and variables.

#include "accel/vendor.hpp"
#include "job/payload.hpp"
#include "ledger/records.hpp"
#include "wire/messages.hpp"

namespace rrun {

// On EC2 the type says what the devices are, and the machine only adds the driver's version.
wire::Devices devices_of(const InstancePlan& plan, const wire::Devices& surveyed);

// Has no image for a job that runs without a container.
ImageChoice choose_image(const Job& job, const InstancePlan& plan, const wire::Devices& devices);

wire::Start make_start(const RunRecord& run, const Payload& payload, const wire::Devices& devices,
                       const ImageChoice& image);

}  // namespace rrun
