#include "transfer/registry_login.hpp"

#include "base/codec.hpp"
#include "base/files.hpp"
#include "base/process.hpp"
#include "base/units.hpp"
#include "job/carried.hpp"
#include "target/registry.hpp"
#include "text/encodings.hpp"
#include "text/text_file.hpp"

namespace rrun {
namespace {

constexpr const char* kDockerHub = "https://index.docker.io/v1/";

std::string from_helper(const std::string& helper, const std::string& server, const CancelCheck& cancel_check) {
  const Finished asked = run_to_end(
      {{"sh", "-c", R"(printf %s "$2" | "docker-credential-$1" get)", "sh", helper, server}}, 1min, cancel_check);
  if (!asked.ok()) return {};
  const Json reply = parse_json(asked.output);
  return reply.value("Username", "") + ":" + reply.value("Secret", "");
}

std::string from_docker_config(const std::string& server, const CancelCheck& cancel_check) {
  const fs::path file = resolve_path(environment_value("DOCKER_CONFIG").value_or("~/.docker"), ".") / "config.json";
  try {
    const Json config = parse_json(normalise_text(try_read_file(file, 4 * kMiB).value_or("{}")));
    const std::string helper =
        config.value("credHelpers", Json::object()).value(server, config.value("credsStore", ""));
    std::string login = helper.empty() ? "" : from_helper(helper, server, cancel_check);
    for (const std::string& key : {server, "https://" + server, "http://" + server}) {
      const Json entry = config.value("auths", Json::object()).value(key, Json::object());
      if (login.empty())
        login = entry.contains("identitytoken") ? "<token>:" + entry.value("identitytoken", "")
                                                : from_base64(entry.value("auth", ""));
    }
    return login;
  } catch (const Json::exception&) {  // its text may quote a password
    throw Error(fmt::format("cannot read the Docker login in {}", printable(file.native())),
                "Run `docker login` again.");
  }
}

// USER:PASSWORD
std::string find_login(const std::string& registry, const Job& job, const CancelCheck& cancel_check) {
  for (const auto& backend : all_backends()) {
    if (auto login = backend->registry_login(registry, job, cancel_check)) return *login;
  }
  if (const auto login = environment_value(carried::login_variable(registry))) return *login;
  return from_docker_config(registry, cancel_check);
}

// The name under which Docker files a login for the image.
std::string registry_of(const std::string& image) {
  const std::string first = image.substr(0, image.find('/'));
  const bool is_host = first != image && (contains_any(first, {".", ":"}) || first == "localhost");
  return is_host && !is_one_of(first, {"docker.io", "index.docker.io"}) ? first : kDockerHub;
}

}  // namespace

Variables login_to_carry(const std::string& image, const CancelCheck& cancel_check) {
  const std::string login = from_docker_config(registry_of(image), cancel_check);
  return login.empty() ? Variables() : Variables{{carried::login_variable(registry_of(image)), login}};
}

void add_registry_login(wire::Pull& request, const Job& job, const CancelCheck& cancel_check) {
  constexpr std::string_view kToken = "<token>:";
  request.registry = registry_of(request.image);
  const std::string login = find_login(request.registry, job, cancel_check);
  if (login.starts_with(kToken)) request.identity_token = login.substr(kToken.size());
  request.login = to_base64(login.starts_with(kToken) ? kToken : login);
}

}  // namespace rrun
