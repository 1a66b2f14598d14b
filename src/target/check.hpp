#pragma once

#include <functional>

#include "base/error.hpp"

namespace rrun {

// One line of what `doctor` prints.
struct Check {
  std::string name;
  std::string finding;  // what is so, or what is wrong
  bool passed = true;
  std::string cure;
  std::string place;
};

// It passes with what `examine` returns, and fails with what that throws.
inline Check run_check(const std::string& name, const std::function<std::string()>& examine) try {
  std::string finding = examine();
  return {name, std::move(finding)};
} catch (const Error& error) {
  return {name, error.what(), false, error.cure()};
}

}  // namespace rrun
