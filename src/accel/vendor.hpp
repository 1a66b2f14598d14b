#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/environment.hpp"
#include "base/text.hpp"

namespace rrun {

// A container image that suits a machine, and the Python packages whose releases suit that image.
struct ImageChoice {
  std::string image;
  std::string packages;
};

// Where a vendor's AMI is found. {arch} is x86_64 or arm64, and {debian_arch} is amd64 or arm64.
struct AmiSource {
  std::string parameter;  // in SSM; tried first
  Words owners;           // never empty: anyone can publish an image under any name
  std::string name_pattern;
};

// All that differs between accelerator vendors.
struct Vendor {
  std::string id;            // the value of RRUN_ACCELERATOR
  std::string manufacturer;  // as DescribeInstanceTypes names it
  Words driver_query;        // prints the driver's version, once for each device
  Words docker_args;
  Variables variables;  // defaults for the job
  AmiSource ami;
  std::optional<ImageChoice> (*choose_image)(std::string_view driver, std::string_view architecture);
  std::string (*explain_misfit)(std::string_view driver, std::string_view image) = nullptr;  // empty if they may fit
};

// In the order of detection; the last is "none", for machines with only CPUs.
const std::vector<Vendor>& all_vendors();
const Vendor& vendor_by_id(std::string_view id);
const Vendor* vendor_by_manufacturer(std::string_view manufacturer);

// The versions in the output of a `driver_query`, without build suffixes. Any other line is skipped.
Words parse_driver_versions(std::string_view output);

// The driver's version, where the name of an AMI gives it.
std::string driver_in_ami_name(std::string_view name);

}  // namespace rrun
