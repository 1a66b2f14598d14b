#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "agent/state/run_folder.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "wire/messages.hpp"

namespace rrun::agent {

// Docker through its own command, so that the user's logins and contexts apply.
class Docker {
 public:
  // As this user if that works, else through sudo if that needs no password.
  static std::optional<Docker> find();
  static Docker require();

  [[nodiscard]] Words command(const Words& arguments) const { return prefix_ + arguments; }

  // Starts `init` in a new container. Variables are not among the arguments: they follow on stdin.
  [[nodiscard]] Words run_command(const RunFolder& folder, const wire::Start& start) const;

  // Starts `keep_container_warm` in a new container, and returns.
  [[nodiscard]] Words warm_command(const RunFolder& folder, const wire::Start& start) const;

  // Runs `chown_back` as root: in the job's container while it lives, else in a new one.
  [[nodiscard]] bool chown_as_root(const RunFolder& folder, const std::string& image) const;

  void remove_container(const std::string& name) const;

 private:
  explicit Docker(Words prefix) : prefix_(std::move(prefix)) {}

  Words prefix_;
};

// rrun's own arguments for a job's container, less those that the user's would clash with.
Words default_container_args(const Words& user_args);

Words bind_mount(const fs::path& outside, const fs::path& inside, std::string_view more = {});

}  // namespace rrun::agent
