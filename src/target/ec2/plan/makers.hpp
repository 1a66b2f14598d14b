#pragma once

#include "base/text.hpp"

namespace rrun::ec2 {

// Where an AMI is found. {arch} is x86_64 or arm64, and {debian_arch} is amd64 or arm64.
struct AmiSource {
  std::string parameter;  // in SSM; tried first
  Words owners;           // empty only if there is no AMI: anyone can publish an image under any name
  std::string name_pattern;
};

// A maker of accelerators.
struct Maker {
  std::string name;    // as DescribeInstanceTypes gives it, in lower case; empty for a type without any
  std::string vendor;  // see accel/vendor.hpp
  AmiSource ami;
};

// One that rrun does not know has its name for a vendor, and no AMI.
Maker maker_named(std::string_view name);

}  // namespace rrun::ec2
