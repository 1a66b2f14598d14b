#pragma once

// What AWS's API does not tell about families of instance types.

#include <span>

#include "job/job.hpp"

namespace rrun::ec2 {

// Its devices do not work with what rrun would choose.
struct AwkwardFamily {
  enum class Needs { kAmi, kAmiAndImage, kMaybeImage };

  std::string_view name;
  Needs needs;
  std::string_view why;
};
std::span<const AwkwardFamily> awkward_families();

struct Obstacle {
  std::string why;  // empty if there is none
  std::string cure;
  bool is_certain = true;
};

// Unless the job has brought what the type needs, or uses no device.
Obstacle obstacle_to(const std::string& type, const Job& job);

// A T type bills the work beyond this share of its processors. Nothing for any other, and for T2, which slows down.
std::optional<double> free_share_of_processors(const std::string& type);

inline bool is_burstable(const std::string& type) { return type.starts_with('t') && !type.starts_with("trn"); }

}  // namespace rrun::ec2
