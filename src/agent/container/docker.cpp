#include "agent/container/docker.hpp"

#include <algorithm>

#include "base/process.hpp"

namespace rrun::agent {
namespace {

Words agent_container_args(const RunFolder& folder) {
  const RunFolder inside{kRootInside};
  Words args = {"run", "--rm", "--log-driver=none", "--security-opt=label=disable"};
  append(args, bind_mount(folder.work(), inside.work()));
  append(args, bind_mount(folder.control_folder(), inside.control_folder()));
  append(args, bind_mount(own_executable(), kAgentInside));
  args.back() += ",readonly";
  return args;
}

}  // namespace

std::optional<Docker> Docker::find() {
  if (!is_installed("docker")) return std::nullopt;
  for (const Docker& docker : {Docker({"docker"}), Docker({"sudo", "-n", "docker"})}) {
    if (run_to_end({docker.command({"version", "--format={{.Server.Version}}"})}, 60s).ok()) return docker;
  }
  return std::nullopt;
}

Docker Docker::require() {
  if (auto docker = find()) return *docker;
  throw Error(
      "Docker does not answer on the machine: " + last_lines(run_to_end({{"docker", "version"}}, 10s).errors, 2),
      "Start Docker and add the user to the docker group, or run without a container: --image none.");
}

Words Docker::command(const Words& arguments) const {
  Words words = prefix_;
  append(words, arguments);
  return words;
}

Words Docker::run_command(const RunFolder& folder, const wire::Start& start) const {
  Words words = command(agent_container_args(folder));
  append(words, default_container_args(start.docker_args));
  append(words, start.docker_args);
  append(words, {"--interactive", "--tty=false", "--detach=false", "--name", folder.container(), "--entrypoint",
                 kAgentInside, start.image, "init", kRootInside});
  return words;
}

Words Docker::resident_command(const RunFolder& folder, const wire::Start& start) const {
  Words words = command(agent_container_args(folder));
  if (start.role == wire::Role::kDev) std::erase(words, "--rm");  // it has to last through a power-off
  append(words, default_container_args(start.docker_args));
  append(words, start.docker_args);
  append(words, {"--tty=false", "--detach", "--name", folder.container(), "--entrypoint", kAgentInside, start.image,
                 "reside", kRootInside});
  return words;
}

bool Docker::reclaim(const RunFolder& folder, const std::string& image) const {
  if (run_to_end({command({"exec", "--user=0:0", folder.container(), kAgentInside, "reclaim", kRootInside})}, 1h)
          .ok()) {
    return true;
  }
  Words words = command(agent_container_args(folder));
  append(words, {"--user=0:0", "--network=none", "--entrypoint", kAgentInside, image, "reclaim", kRootInside});
  return run_to_end({words}, 1h).ok();
}

void Docker::remove_container(const std::string& name) const {
  run_to_end({command({"rm", "--force", "--volumes", name})}, 60s);
}

Words default_container_args(const Words& user_args) {
  const auto given = [&](std::initializer_list<std::string_view> flags) {
    return std::ranges::any_of(user_args, [&](auto& arg) { return is_one_of(split_assignment(arg).name, flags); });
  };
  Words args;
  if (!given({"--user", "-u"})) args.emplace_back("--user=0:0");
  if (!given({"--net", "--network", "-p", "--publish"})) args.emplace_back("--network=host");
  // Data loaders need far more than Docker's 64 MB of /dev/shm.
  if (!given({"--ipc", "--shm-size"})) args.emplace_back("--ipc=host");
  return args;
}

// The value is a line of CSV, which quotes make safe for any path.
Words bind_mount(const fs::path& outside, const fs::path& inside) {
  const auto escaped = [](const fs::path& path) { return replace_all(path.native(), "\"", "\"\""); };
  return {"--mount", fmt::format(R"(type=bind,"source={}","target={}")", escaped(outside), escaped(inside))};
}

}  // namespace rrun::agent
