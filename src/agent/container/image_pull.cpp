#include "agent/container/image_pull.hpp"

#include <poll.h>

#include "agent/ec2/disks.hpp"
#include "base/codec.hpp"
#include "base/files.hpp"
#include "base/hash.hpp"
#include "base/process.hpp"

namespace rrun::agent {
namespace {

// At boot the package manager may still be busy, and an earlier try may have been cut short.
constexpr const char* kInstallDocker = R"(
export DEBIAN_FRONTEND=noninteractive
for try in 1 2 3 4 5; do
  if command -v apt-get; then
    dpkg --configure -a
    apt-get update -qq && apt-get install -y -qq -o DPkg::Lock::Timeout=300 docker.io
  else
    dnf install -y -q docker || yum install -y -q docker
  fi && systemctl start docker && exit
  sleep "$try"
done
exit 1)";

void install_docker(const CancelCheck& cancel_check) {
  const Finished install = run_to_end({{"sudo", "-n", "sh", "-c", kInstallDocker}}, 30min, cancel_check);
  if (!install.ok()) {
    throw Error("the machine has no Docker, and installing it failed:\n" + last_lines(install.errors, 4),
                "Use a system image that has Docker, or run without a container: --image none.");
  }
}

std::uint64_t occurrences(std::string_view text, std::string_view part) {
  return (text.size() - replace_all(text, part, "").size()) / part.size();
}

// Writes a Docker configuration that holds one login, and returns the arguments that make Docker use it.
Words log_in(const Docker& docker, const wire::Pull& request, const fs::path& folder) {
  // Contexts are part of the configuration.
  const Finished endpoint =
      run_to_end({docker.command({"context", "inspect", "--format={{.Endpoints.docker.Host}}"})}, 60s);
  Json config;
  Json& entry = config["auths"][request.registry];
  if (!request.identity_token.empty()) entry["identitytoken"] = request.identity_token;
  entry["auth"] = request.login;
  write_file_atomically(folder / "config.json", to_json_text(config));
  return (endpoint.ok() ? Words{"--host", std::string(trim(endpoint.output))} : Words()) + Words{"--config", folder};
}

Error pull_error(const std::string& image, std::string_view cause, std::string_view output, std::string cure,
                 std::string_view engine = "Docker") {
  return Error(fmt::format("cannot pull {}: {}\n{} said: {}", image, cause, engine, last_lines(output, 1)),
               std::move(cure));
}

std::optional<wire::Image> inspect_image(const Docker& docker, const std::string& name) {
  const Finished inspected = run_to_end({docker.command({"image", "inspect", "--format={{json .}}", name})}, 60s);
  if (!inspected.ok()) return std::nullopt;
  Json all = parse_json(inspected.output);
  if (!all.is_object()) return wire::Image{name};
  const auto words = [](const Json& list) { return list.is_array() ? list.get<Words>() : Words(); };
  Json& config = all["Config"];
  const std::string digest = (words(all["RepoDigests"]) + Words{text_in(all, "Id")}).front();
  return wire::Image{text_in(all, "Id"),          digest.substr(digest.find('@') + 1),
                     words(config["Entrypoint"]), words(config["Cmd"]),
                     text_in(config, "User"),     text_in(config, "WorkingDir")};
}

// Returns both of its streams. `progress` is told what has come so far.
Finished run_docker(const Words& words, const CancelCheck& cancel_check,
                    const std::function<void(std::string_view)>& progress) {
  Pipe pipe = make_pipe();
  Process process({words}, {.output = pipe.write_end.get(), .errors = pipe.write_end.get()});
  pipe.write_end.close();
  std::string output;
  while (!wait_until_ready(pipe.read_end.get(), POLLIN, kCancelCheckInterval) ||
         read_some(pipe.read_end.get(), output, kMiB)) {
    cancel_check();
    if (output.size() > 2 * kMiB) output.erase(0, kMiB);
    progress(output);
  }
  return {process.wait_for(60s).value_or(1), output};
}

}  // namespace

bool wants_login(std::string_view output) {
  return contains_any(to_lower(output), {"toomanyrequests", "unauthorized", "denied", "authentication required",
                                         "basic auth", "forbidden"});
}

std::optional<Error> explain_pull_failure(const std::string& image, std::string_view output, std::string_view engine) {
  const auto error = [&](std::string_view cause, std::string cure) {
    return pull_error(image, cause, output, std::move(cure), engine);
  };
  const std::string said = to_lower(replace_all(last_lines(output, 2), image, ""));
  if (contains(said, "executable file not found")) return std::nullopt;
  if (contains_any(said, {"no space left", "quota exceeded"})) {
    return error("the machine's disk is full", "Give it a larger --disk, or free space on the host.");
  }
  if (contains(said, "no matching manifest"))
    return error("it is not built for this machine's processor", "Choose another --image.");
  if (contains_any(said, {"manifest unknown", "not found", "name unknown", "invalid reference"}))
    return error("there is no image of that name and tag", "Check the spelling of --image, or of FROM.");
  if (contains(said, "toomanyrequests")) {
    return error("the registry limits how often this address or login may pull",
                 "Run `docker login` on this computer, which raises Docker Hub's limit, or try later.");
  }
  if (wants_login(said)) {
    return error("the registry wants a login",
                 "Run `docker login` on this computer, or use a public image. Docker Hub gives the same answer "
                 "for a wrong name.");
  }
  return std::nullopt;
}

ImagePull::ImagePull(RunFolder folder, const wire::Pull& request)
    : folder_(std::move(folder)),
      outcome_([this, request](const CancelCheck& cancel_check) { return prepare(request, cancel_check); }) {}

wire::PullState ImagePull::state(Seconds patience) {
  if (outcome_.ends_within(patience)) return outcome_.get();
  return {.steps_done = steps_done_, .steps = steps_};
}

wire::PullState ImagePull::prepare(const wire::Pull& request, const CancelCheck& cancel_check) {
  if (!is_installed("docker")) {
    if (!request.may_install_docker || !run_to_end({{"sudo", "-n", "true"}}, 60s).ok())
      return {.done = true, .has_docker = false};
    install_docker(cancel_check);
  }
  std::optional<Docker> docker = Docker::find();
  // On a fresh instance sshd may be up before Docker is.
  for (const Instant deadline = now() + 2min; !docker && request.may_install_docker && now() < deadline;) {
    pause(500ms, cancel_check);
    docker = Docker::find();
  }
  if (!docker) docker = Docker::require();
  if (request.may_be_erased) keep_images_on_instance_store(folder_, cancel_check);
  const std::string name = request.dockerfile.empty() ? request.image : build(*docker, request, cancel_check);
  wire::PullState ready{.done = true};
  const auto is_there = [&] {
    const auto image = inspect_image(*docker, name);
    if (image) ready.image = *image;
    return image.has_value();
  };
  if (is_there()) return ready;

  Backoff backoff(2s, 10s);
  for (int attempt = 1;; ++attempt) {
    const std::optional<std::string> failure = pull(*docker, request, cancel_check);
    if (!failure) {
      is_there();
      return ready;
    }
    if (request.registry.empty() && wants_login(replace_all(last_lines(*failure, 2), request.image, "")))
      return {.wants_login = true};
    if (const auto error = explain_pull_failure(request.image, *failure)) throw Error(*error);
    if (attempt == 3) {
      throw pull_error(request.image, "the registry does not answer", *failure,
                       "Check the registry's name and the machine's route to it.");
    }
    pause(backoff.next(), cancel_check);
  }
}

// Returns Docker's output if it fails. Each layer counts two steps: downloaded, and unpacked.
std::optional<std::string> ImagePull::pull(const Docker& docker, const wire::Pull& request,
                                           const CancelCheck& cancel_check) {
  std::optional<TemporaryFolder> login;  // in memory, and only while it is needed
  if (!request.login.empty()) login.emplace("/dev/shm/rrun-login-" + random_id(12));
  Words arguments = login ? log_in(docker, request, login->path()) : Words();
  append(arguments, {"pull", request.image});
  const Finished pulled = run_docker(docker.command(arguments), cancel_check, [this](std::string_view output) {
    steps_ = 2 * occurrences(output, ": Pulling fs layer");
    steps_done_ = occurrences(output, ": Download complete") + occurrences(output, ": Pull complete");
  });
  return pulled.ok() ? std::nullopt : std::optional(pulled.output);
}

// Returns the image's id, since a later build takes its name. Trials build in turn, so all but one find it cached.
std::string ImagePull::build(const Docker& docker, const wire::Pull& request, const CancelCheck& cancel_check) {
  make_private_folder(folder_.home() / "builds");
  const Fd turn = file_lock::wait_for(folder_.home() / "builds" / made_plain(request.image, '-'), cancel_check);
  constexpr const char* kLabel = "rrun.built=true";
  const Finished built =
      run_docker(docker.command({"build", "--network=host", "--force-rm", "--label", kLabel, "--tag", request.image,
                                 "--file", folder_.tree() / request.dockerfile, folder_.tree() / request.context}),
                 cancel_check, [](std::string_view /*output*/) {});
  const auto image = built.ok() ? inspect_image(docker, request.image) : std::nullopt;
  if (!image) {
    std::string plain = built.output;  // the classic builder colours what a step writes to stderr
    for (const char* colour : {"\x1b[91m", "\x1b[0m"}) plain = replace_all(plain, colour, "");
    throw Error(fmt::format("cannot build {}:\n{}", printable(request.dockerfile), last_lines(plain, 25)),
                "Fix the Dockerfile. Its context is the folder as rrun sends it, without the files that git ignores.");
  }
  // Those that have lost their name to a later build. Not at once, as a run may be about to start in one.
  run_to_end(
      {docker.command({"image", "prune", "--force", "--filter=until=24h", fmt::format("--filter=label={}", kLabel)})},
      10min, cancel_check);
  return image->id;
}

}  // namespace rrun::agent
