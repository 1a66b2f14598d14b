#include "target/kube/kubectl.hpp"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "base/files.hpp"

namespace rrun::kube {
namespace {

void write_config_of_controller() {
  const auto login = environment_value(in_pod::kLogin);
  if (!login || path_exists(in_pod::kConfig)) return;
  const auto value = [](const char* name) { return environment_value(name).value_or(""); };
  const std::string host = value("KUBERNETES_SERVICE_HOST");
  const std::string server =
      fmt::format("https://{}:{}", contains(host, ":") ? "[" + host + "]" : host, value("KUBERNETES_SERVICE_PORT"));
  Json config = {{"apiVersion", "v1"}, {"kind", "Config"}, {"current-context", value(in_pod::kContext)}};
  config["contexts"][0] = {{"name", value(in_pod::kContext)}, {"context", {{"cluster", "own"}, {"user", "own"}}}};
  config["clusters"][0] = {
      {"name", "own"},
      {"cluster",
       {{"server", server}, {"certificate-authority", "/var/run/secrets/kubernetes.io/serviceaccount/ca.crt"}}}};
  config["users"][0] = {{"name", "own"}, {"user", parse_json(*login)}};
  write_file_atomically(in_pod::kConfig, to_json_text(config));
}

std::string collection_of(const Json& object, const std::string& name_space) {
  const std::string kind = text_at(object, "kind");
  return fmt::format("{}/namespaces/{}/{}s", kind == "Job" ? "/apis/batch/v1" : "/api/v1", name_space, to_lower(kind));
}

}  // namespace

std::optional<Place> find_place(const std::string& context, const std::string& name_space) {
  write_config_of_controller();
  const Place wanted{context, name_space.empty() ? environment_value(kNamespaceVariable).value_or("") : name_space};
  const Finished shown = Kubectl(wanted).try_to({"config", "view", "--minify", "--output=json"});
  if (context.empty() && contains(shown.errors, "current-context must exist")) return std::nullopt;
  if (!shown.ok()) throw explain_failure(wanted, shown);
  const Json config = parse_json(shown.output);
  Place place{text_at(config, "contexts/0/name"), wanted.name_space, text_at(config, "clusters/0/cluster/server")};
  if (place.name_space.empty()) place.name_space = text_at(config, "contexts/0/context/namespace");
  if (place.name_space.empty()) place.name_space = "default";
  return place;
}

Place require_place(const std::string& context, const std::string& name_space) {
  if (std::optional<Place> place = find_place(context, name_space)) return *place;
  throw Error("kubectl has no current context", "Get a kubeconfig from the cluster's provider, or give --context.");
}

Json login_for(const Place& place) {
  return field(Kubectl(place).run({"config", "view", "--minify", "--flatten", "--output=json"}), "users/0/user");
}

Error explain_failure(const Place& place, const Finished& call) {
  using enum Error::Kind;
  if (call.status == 127) return Error("--on k8s needs kubectl, which is not in the PATH", "Install it.");
  // The lines before it are those of its log.
  const std::string last = last_lines(call.errors, 1);
  const std::string said = call.status == 124            ? "no answer in time"
                           : last.starts_with("error: ") ? last.substr(7)
                                                         : last;
  if (contains_any(said, {"Unauthorized", "must be logged in", "getting credentials", "provide credentials"}))
    return Error(fmt::format("the cluster {} does not let you in: {}", printable(place.context), said),
                 "Log in to it again.", kCredentials);
  if (call.status == 124 || (!contains(said, "rror from server") &&
                             contains_any(said, {"connect", "dial tcp", "timeout", "EOF", "deadline exceeded"})))
    return Error(fmt::format("cannot reach the cluster {}: {}", printable(place.context), said),
                 "Check your network, and `kubectl cluster-info`.", kOffline);
  if (contains_any(said, {"(TooManyRequests)", "(ServiceUnavailable)", "(InternalError)", "Timeout)", "(Conflict)",
                          "etcdserver"}))
    return Error("the cluster has trouble: " + said, "Try again later.", kPassing);
  if (contains(said, "context")) return Error("kubectl: " + said, "`kubectl config get-contexts` lists yours.");
  return Error("kubectl: " + said, "`rrun doctor --on k8s` checks the namespace and your permissions.");
}

Command Kubectl::command(const Words& arguments) const {
  Words words = {"kubectl"};
  if (!place_.context.empty()) words.push_back("--context=" + place_.context);
  if (!place_.name_space.empty()) words.push_back("--namespace=" + place_.name_space);
  return {words + arguments};
}

Finished Kubectl::try_to(const Words& arguments, const std::string& input) const {
  if (input.empty()) return run_to_end(command(arguments), time_limit_, cancel_check_);
  const TemporaryFolder folder;
  write_in_place(folder.path() / "input", input);
  return run_to_end(command(arguments), time_limit_, cancel_check_, open_file(folder.path() / "input", O_RDONLY).get());
}

Json Kubectl::run(const Words& arguments, const std::string& input) const {
  const Finished call = try_to(arguments, input);
  if (!call.ok()) throw explain_failure(place_, call);
  return call.output.starts_with('{') ? parse_json(call.output) : Json(call.output);
}

Finished Kubectl::try_to_create(const Json& object, bool is_dry_run) const {
  const std::string url =
      collection_of(object, place_.name_space) + "?fieldValidation=Strict" + (is_dry_run ? "&dryRun=All" : "");
  return try_to({"create", "--raw=" + url, "--filename=-"}, to_json_text(object));
}

bool Kubectl::patch(const std::string& kind_and_name, const Json& change) const {
  const Finished call = try_to({"patch", kind_and_name, "--patch-file=/dev/stdin"}, to_json_text(change));
  if (!call.ok() && !contains(call.errors, "(NotFound)")) throw explain_failure(place_, call);
  return call.ok();
}

Json Kubectl::list(const std::string& selector) const {
  const Json listed = run({"get", "jobs,pods,persistentvolumeclaims", "--selector=" + selector, "--output=json"});
  if (!field(listed, "items").is_array())
    throw Error("kubectl's list is cut short", "Try again.", Error::Kind::kPassing);
  return listed["items"];
}

Json Kubectl::wait_for_pod(const std::string& selector, Seconds patience,
                           const std::function<bool(const Json&)>& is_wanted) const {
  const std::string url =
      fmt::format("/api/v1/namespaces/{}/pods?watch=1&labelSelector={}", place_.name_space, selector);
  Pipe changes = make_pipe();
  const Process watching(command({"get", "--raw=" + url}), {.output = changes.write_end.get()});
  set_nonblocking(changes.read_end.get());
  std::string unread;
  // Our own end of the pipe stays open, so a watch that fails only takes its time.
  for (const Instant deadline = now() + patience; now() < deadline;) {
    if (cancel_check_) cancel_check_();
    wait_until_ready(changes.read_end.get(), POLLIN, kCancelCheckInterval);
    read_some(changes.read_end.get(), unread, kMiB);
    for (auto end = unread.find('\n'); end != std::string::npos; end = unread.find('\n')) {
      Json pod = field(parse_json(unread.substr(0, end)), "object");
      if (is_wanted(pod)) return pod;
      unread.erase(0, end + 1);
    }
  }
  return {};
}

Json Kubectl::events_of(const std::string& name) const {
  const std::string url =
      fmt::format("/api/v1/namespaces/{}/events?fieldSelector=involvedObject.name={}", place_.name_space, name);
  return field(parse_json(try_to({"get", "--raw=" + url}).output), "items");
}

std::string Kubectl::user_name() const {
  const Json review = {{"apiVersion", "authentication.k8s.io/v1"}, {"kind", "SelfSubjectReview"}};
  const Finished call = try_to({"create", "--raw=/apis/authentication.k8s.io/v1/selfsubjectreviews", "--filename=-"},
                               to_json_text(review));
  if (contains(call.errors, "(NotFound)"))
    throw Error("the cluster is older than Kubernetes 1.29, which rrun needs", "Ask for an upgrade.");
  if (!call.ok()) throw explain_failure(place_, call);
  return text_at(parse_json(call.output), "status/userInfo/username");
}

bool Kubectl::may(const std::string& verb, const std::string& resource, const std::string& someone) const {
  Words arguments = Words{"auth", "can-i", verb} + split(resource, ' ');
  if (!someone.empty()) arguments.push_back("--as=" + someone);
  return try_to(arguments).ok();
}

}  // namespace rrun::kube
