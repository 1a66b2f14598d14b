#include "agent/slurm/apptainer.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include "agent/container/docker.hpp"
#include "agent/container/image_pull.hpp"
#include "agent/job/exec_session.hpp"
#include "agent/os/login.hpp"
#include "agent/slurm/scheduler.hpp"
#include "base/codec.hpp"
#include "base/files.hpp"
#include "base/hash.hpp"
#include "wire/messages_codec.hpp"

namespace rrun::agent::slurm {
namespace {

constexpr std::string_view kOnHost = "host:/";

fs::path file_of_image(const RunFolder& folder, const std::string& image) {
  return image.starts_with(kOnHost) ? fs::path(image.substr(kOnHost.size() - 1))
                                    : folder.home() / "images" / (content_hash(image) + ".sif");
}

// One from conda has its helpers beside it, and looks for them in the PATH.
Words call_of(const fs::path& apptainer) {
  std::error_code gone;
  const fs::path folder = fs::canonical(apptainer, gone).parent_path();
  return {"env", fmt::format("PATH={}:{}", environment_value("PATH").value_or("/usr/bin:/bin"), folder.native()),
          apptainer, "--silent"};
}

void remove_unused_images(const fs::path& images) {
  for (const fs::path& item : items_in(images)) {
    if (now() > modified_at(item) + (item.extension() == ".sif" ? 30 * 24h : 24h)) remove_tree(item);
  }
}

// Returns what Apptainer has said if it fails.
std::optional<std::string> convert(const fs::path& file, const wire::Pull& request, const CancelCheck& cancel_check) {
  const TemporaryFolder scratch(file.parent_path() / random_id(10));
  Variables variables = current_environment();
  const Words login = decode_words(request.login);
  for (const char* prefix : {"APPTAINER_", "SINGULARITY_"}) {
    // Left alone, mksquashfs takes every core of the login node and a quarter of its memory.
    variables.emplace(fmt::format("{}MKSQUASHFS_ARGS", prefix), "-processors 2 -mem 256M");
    if (login.empty()) continue;
    variables[fmt::format("{}DOCKER_USERNAME", prefix)] = login[0].substr(0, login[0].find(':'));
    variables[fmt::format("{}DOCKER_PASSWORD", prefix)] = login[0].substr(login[0].find(':') + 1);
  }
  const Finished built =
      run_to_end({Words{"nice"} + call_of(require_apptainer()) +
                      Words{"build", "--disable-cache", scratch.path() / "image.sif", "docker://" + request.image},
                  scratch.path(), variables},
                 kForever, cancel_check);
  if (!built.ok()) return std::string(trim(built.errors));
  fs::rename(scratch.path() / "image.sif", file);
  return std::nullopt;
}

}  // namespace

fs::path require_apptainer() {
  constexpr const char* kAsModule =
      "{ module load apptainer || module load singularity; } >&2; command -v apptainer || command -v singularity";
  for (const char* name : {"apptainer", "singularity"}) {
    if (fs::path found = find_site_program(name); !found.empty()) return found;
  }
  const Finished loaded = run_to_end({{"bash", "-l", "-c", kAsModule}}, kLongestLogin);
  if (loaded.ok()) return last_lines(loaded.output, 1);
  throw Error("--image needs Apptainer on a cluster, and this one has none",
              "Use --deps, or load the site's modules with --setup.");
}

wire::Image image_in_runscript(std::string_view script) {
  wire::Image image;
  for (const std::string& line : split(script, '\n')) {
    const Assignment given = split_assignment(line);
    if (!is_one_of(given.name, {"OCI_ENTRYPOINT", "OCI_CMD"})) continue;
    (given.name == "OCI_CMD" ? image.command : image.entrypoint) =
        shell_split(join(shell_split(given.value.value_or("")), ""));
  }
  return image;
}

wire::PullState fetch_image(const RunFolder& folder, const wire::Pull& request, const CancelCheck& cancel_check) {
  const fs::path file = file_of_image(folder, request.image);
  const bool is_ours = !request.image.starts_with(kOnHost);
  if (!is_ours && !path_exists(file)) throw Error("the cluster has no " + printable(file.native()), "Check the path.");
  if (!path_exists(file)) {
    make_private_folder(file.parent_path());
    remove_unused_images(file.parent_path());
    if (const auto failure = convert(file, request, cancel_check)) {
      if (request.registry.empty() && wants_login(replace_all(*failure, request.image, "")))
        return {.wants_login = true};
      throw explain_pull_failure(request.image, *failure, "Apptainer")
          .value_or(
              Error(fmt::format("cannot pull {}:\n{}", request.image, last_lines(*failure, 3)),
                    "Check the login node's route to the registry. A file of your own is --image host:/PATH.sif."));
    }
  }
  if (is_ours) ::utimensat(AT_FDCWD, file.c_str(), nullptr, 0);
  wire::PullState state{.done = true};
  state.image = image_in_runscript(
      run_to_end({call_of(require_apptainer()) + Words{"inspect", "--runscript", file}}, 2min, cancel_check).output);
  state.image.id = fmt::format("{} {}", request.image, size_or_zero(file));
  return state;
}

Words container_command(const std::string& apptainer, const RunFolder& shared, const RunFolder& local,
                        const wire::Start& start) {
  const RunFolder inside{kRootInside};
  Words words = call_of(apptainer) + Words{"exec", "--cleanenv", "--pwd", "/"} +
                bind_mount(shared.tree(), inside.tree()) + bind_mount(local.control_folder(), inside.control_folder()) +
                bind_mount(own_executable(), kAgentInside, ",readonly");
  for (const fs::path& same : {shared.kept(), fs::path(start.cache), fs::path(start.variables.at("RRUN_SCRATCH"))})
    append(words, bind_mount(same, same));
  Words inputs;
  for (const auto& input : start.inputs) add_once(inputs, input.second);
  for (const std::string& input : inputs) append(words, bind_mount(input, input, ",readonly"));
  if (!start.devices.empty() && is_one_of(start.vendor, {"nvidia", "amd"}))
    words.emplace_back(start.vendor == "amd" ? "--rocm" : "--nv");
  return words + Words{file_of_image(shared, start.image)};
}

}  // namespace rrun::agent::slurm
