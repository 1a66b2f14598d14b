#pragma once

#include <gtest/gtest.h>

#include <fstream>
#include <functional>
#include <string>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace rrun {

// The message and cure of the error that `action` throws.
inline std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return fmt::format("{} | {}", error.what(), error.cure());
  }
  return "no error";
}

inline testing::AssertionResult fails_with(std::string_view part, const std::function<void()>& action) {
  const std::string message = error_of(action);
  return contains(message, part) ? testing::AssertionSuccess() : testing::AssertionFailure() << message;
}

inline void put_file(const fs::path& path, const std::string& content) {
  fs::create_directories(path.parent_path());
  std::ofstream(path, std::ios::binary) << content;
}

inline std::string content_of(const fs::path& path) { return read_file(path, 1U << 30U); }

}  // namespace rrun
