#include "preflight/start_order.hpp"

#include "accel/limits.hpp"
#include "base/hash.hpp"
#include "base/units.hpp"
#include "job/command.hpp"
#include "job/input.hpp"
#include "target/registry.hpp"
#include "wire/names.hpp"
#include "wire/nodes.hpp"

namespace rrun {
namespace {

// What the user may set otherwise.
Variables default_variables(const RunRecord& run, const Preflight& machine, const wire::Host& host) {
  Variables variables = {{"PYTHONUNBUFFERED", "1"},  // its output is a pipe, where Python would hold prints back
                         {"OMPI_ALLOW_RUN_AS_ROOT", "1"},
                         {"OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"},
                         {"PRTE_ALLOW_RUN_AS_ROOT", "1"},
                         {"PRTE_ALLOW_RUN_AS_ROOT_CONFIRM", "1"}};
  variables.insert(machine.image.variables.begin(), machine.image.variables.end());
  if (!machine.image.packages.empty()) variables["RRUN_VENDOR_PACKAGES"] = machine.image.packages;
  if (!machine.image.image.empty()) {  // Docker forbids what Open MPI would use, which then complains at every message
    variables["OMPI_MCA_btl_vader_single_copy_mechanism"] = variables["OMPI_MCA_btl_sm_single_copy_mechanism"] = "none";
  }
  // Even on one node, mpirun insists on finding one of these.
  if (!machine.image.image.empty() || run.job.launcher == "mpi")
    variables["OMPI_MCA_plm_rsh_agent"] = variables["PRTE_MCA_plm_ssh_agent"] = "ssh : rsh : false";
  if (run.job.nodes == 1 || traits_of(run.job).is_queued) return variables;
  // Left alone, each library may pick Docker's bridge, which has the same address on every node.
  for (const char* name : {"NCCL_SOCKET_IFNAME", "GLOO_SOCKET_IFNAME", "HCCL_SOCKET_IFNAME"})
    variables[name] = host.interface;
  for (const char* name : {"OMPI_MCA_btl_tcp_if_exclude", "OMPI_MCA_oob_tcp_if_exclude"})
    variables[name] = "lo,docker0";
  if (machine.inventory.vendor == "gaudi" && traits_of(run.job).joins_nodes_by_host_network)
    variables["HCCL_OVER_OFI"] = "1";
  return variables;
}

// What --setup does may depend on any variable that it names. Secrets must not leave even a hash behind.
std::string setup_key(const RunRecord& run, const wire::Start& start) {
  std::string key = run.reuse.setup_key + start.setup + start.deps_key + start.subfolder;
  for (const std::string& top : start.repositories) key += fmt::format("\n{}/.git", top);
  for (const auto& [name, value] : start.variables) {
    if (contains(start.setup, name) && !has(run.job.secrets, name)) key += fmt::format("\n{}={}", name, value);
  }
  return content_hash(key);
}

void add_data(wire::Start& start, const RunRecord& run, const Payload& payload) {
  const Job& job = run.job;
  for (const std::string& text : job.inputs) {
    const Input input = parse_input(text);
    if (const std::string place = place_in_source(job, input); !place.empty()) start.links[place] = input.variable();
  }
  if (!job.store.empty()) start.store = job.store + "/" + run.id;
  start.store_every = job.mirror;
  start.checkpoints = job.checkpoints;
  for (const auto& [name, value] : payload.variables) {
    if (is_secret(job, name, value)) start.secret_names.push_back(name);
  }
  start.setup_key = setup_key(run, start);
}

void add_project(wire::Start& start, const RunRecord& run, const Vendor& vendor, const Preflight& machine,
                 const wire::Image& image) {
  const Project& project = run.project;
  start.subfolder = project.subfolder;
  start.repositories = project.repositories;
  start.tools = project.tools;
  for (const std::string& program : machine.image.lacks) add_once(start.tools, program);
  start.inherits_shell = traits_of(run.job).is_this_computer && start.image.empty();
  if (start.inherits_shell) start.live_source = project.root.empty() ? run.job.source : project.root;
  if (!project.deps) return;
  const Declaration& deps = *project.deps;
  const auto [cuda, backend] = vendor.torch_builds(machine.inventory);
  // Or a `pip` in the job would be the machine's, and install where the job does not look.
  const bool needs_pip = !start.setup.empty() || run.kind == RunKind::kDev || mentions(run.job, "pip");
  start.deps = {{"kind", deps.kind},
                {"file", deps.file},
                {"folder", deps.folder},
                {"python", deps.python},
                {"local", join(deps.local, " ")},
                {"groups", join(deps.groups, " ")},
                {"has", join(deps.has, " ") + (needs_pip ? " pip" : "")},
                {"cuda", cuda ? std::to_string(*cuda) : ""},
                {"backend", backend},
                {"driver", vendor.id == "nvidia" ? machine.inventory.driver : ""}};
  start.deps_key = content_hash(join({deps.key, run.kind == RunKind::kDev ? "" : image.id, vendor.id,
                                      start.deps["cuda"], start.deps["has"], mask_tokens(start.setup)},
                                     "\n"));
}

// The container's own entry point is the agent, so that of the image, or of a --docker-arg, goes before the command.
void go_through_entrypoint(wire::Start& start, const Job& job, const wire::Image& image) {
  Words entrypoint = job.entrypoint ? image.entrypoint : Words();
  bool has_user = false;
  for (auto argument = start.docker_args.begin(); argument != start.docker_args.end(); ++argument) {
    const Assignment given = split_assignment(*argument);
    has_user = has_user || is_one_of(given.name, {"--user", "-u"});
    const std::string value = given.value ? *given.value : argument + 1 == start.docker_args.end() ? "" : argument[1];
    if (given.name == "--entrypoint") entrypoint = value.empty() ? Words() : Words{value};
  }
  if (!start.command.empty() && ignores_arguments(entrypoint)) {
    throw Error("the image's entry point is a shell line, which would ignore the job's command and params",
                R"(Write it as ENTRYPOINT ["PROGRAM", "ARGUMENT"], or give --entrypoint=false.)");
  }
  start.command = entrypoint + with_arguments(job.has_command() ? Words() : image.command, start.command);
  if (start.command.empty())
    throw Error("there is no command to run, and the image has none of its own", "Give one after --.");
  // The job runs in its own folder, so that its files come back, but the image's programs lie where it was built.
  std::string& program = start.command.front();
  if ((!entrypoint.empty() || !job.has_command()) && contains(program, "/") && !image.folder.empty())
    program = fs::path(image.folder) / program;
  if (!job.entrypoint || has_user || is_one_of(image.user.substr(0, image.user.find(':')), {"", "0", "root"})) return;
  start.has_own_user = true;
  start.docker_args.push_back("--user=" + image.user);
}

void add_nodes_and_ranks(wire::Start& start, const RunRecord& run, const std::vector<MeetingPlace>& places) {
  Variables& variables = start.variables;
  const bool has_many = places.size() > 1;
  const bool calls_mpirun = has_many && is_one_of(launcher_in(run.job), {"mpirun", "mpiexec"});
  start.group = {.node = static_cast<std::size_t>(run.node.number),
                 .key = run.node.group_key,
                 .serves_lead = run.node.number > 0 && (calls_mpirun || run.job.launcher == "mpi")};

  variables["RRUN_NODE_RANK"] = std::to_string(run.node.number);
  variables["RRUN_NUM_NODES"] = std::to_string(places.size());
  if (!run.job.launcher.empty() || calls_mpirun) {
    variables[rank_variables::kLauncher] = calls_mpirun ? rank_variables::kOwnMpirun : run.job.launcher;
    variables[rank_variables::kProcs] = std::to_string(places.front().procs);
    variables[rank_variables::kGroupKey] = run.node.group_key;
  }
  if (traits_of(run.job).is_queued) return;  // its nodes find each other once they are granted
  wire::place_nodes(start, each_of(places, [](const MeetingPlace& place) {
                      return wire::NodePlace{place.address, place.ports};
                    }));
}

wire::Role role_of(RunKind kind) {
  switch (kind) {
    case RunKind::kDev: return wire::Role::kDev;
    case RunKind::kHolder: return wire::Role::kHolder;
    case RunKind::kController: return wire::Role::kController;
    default: return wire::Role::kJob;
  }
}

}  // namespace

wire::Start make_start(const RunRecord& run, const Payload& payload, const Preflight& machine, const wire::Host& host,
                       const std::vector<MeetingPlace>& places, const wire::Image& image) {
  const Vendor& vendor = vendor_by_id(machine.inventory.devices.empty() ? "none" : machine.inventory.vendor);
  const Devices& devices = machine.allocation.devices;
  const bool is_in_pod = traits_of(run.job).is_container;
  const std::string container = is_in_pod ? "" : machine.image.image;
  DeviceAccess access = access_to(machine.inventory, devices, !container.empty());
  if (run.job.nodes > 1 && host.has_rdma)
    append(access.docker_args, {"--device=/dev/infiniband", "--ulimit=memlock=-1"});
  wire::Start start{.command = payload.command,
                    .setup = payload.setup,
                    .variables = payload.variables,
                    .image = container,
                    .outputs = run.job.outputs,
                    .grace = run.job.grace};
  start.docker_args =
      (run.job.runtime_args ? shell_split(*run.job.runtime_args) : access.docker_args) + payload.docker_args;
  // A dev machine's container may start again on a type that has other devices.
  if (!run.job.runtime_args && !(run.kind == RunKind::kDev && traits_of(run.job).is_acquired))
    start.device_nodes = access.nodes;
  Variables& variables = start.variables;
  if (run.kind != RunKind::kController) {  // the jobs that it starts on its own host would inherit them
    for (const auto& [name, limit] : machine.inventory.limits) {
      if (value_in(variables, name) == limit) variables.erase(name);
    }
    variables.merge(access.variables);
    variables.merge(default_variables(run, machine, host));
  }
  variables["RRUN_RUN_ID"] = run.visible_id();
  variables["RRUN_ATTEMPT"] = std::to_string(run.attempt.number);
  variables["RRUN_ACCELERATOR"] = vendor.id;
  variables["RRUN_NUM_DEVICES"] = std::to_string(devices.size());
  add_nodes_and_ranks(start, run, places);
  if (!start.image.empty() && !run.job.dockerfile.empty()) start.image = image.id;
  if (!start.image.empty()) go_through_entrypoint(start, run.job, image);
  start.has_input = run.job.interactive;
  start.screen = run.screen;
  if (run.screen) variables.emplace("TERM", run.screen->type);
  add_project(start, run, vendor, machine, image);
  add_data(start, run, payload);
  start.role = role_of(run.kind);
  start.is_in_pod = is_in_pod;
  if (is_in_pod) start.granted_cpus = static_cast<int>(parse_number(run.job.cloud.option("cpus")).value_or(0));
  start.metric = run.job.metric;
  if (traits_of(run.job).is_queued) start.stops_early_from = run.job.stops_early_from;
  start.vendor = vendor.id;
  start.devices = each_of(devices, &Device::index);
  return start;
}

}  // namespace rrun
