#pragma once

// What rrun and its agent say to each other. rrun always sends its own agent, so both ends are of one version.
// Each request names its reply, and may be repeated. `Failure` may come in its place, and ends the connection.

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "accel/device.hpp"
#include "base/environment.hpp"
#include "base/screen.hpp"
#include "wire/cluster_messages.hpp"
#include "wire/file_messages.hpp"
#include "wire/start.hpp"
#include "wire/status.hpp"

namespace rrun::wire {

struct Done {};

// From the agent, between any two messages, for as long as it works or hears from the client.
struct Alive {};
inline constexpr Seconds kPulseInterval = 5s;

struct Failure {
  std::string message;
  std::string cure;
};

// Only one computer collects a run, and ends its machine. It stays that one for as long as it is connected.
struct CollectorWish {
  std::string computer;    // empty: this one only looks
  bool insists = false;    // which counts only while the job runs
  bool is_done = false;    // it has the results, and so stays the one
  bool has_woken = false;  // the machine, which whoever was done has then failed to end
};

// First on every connection, and again when the terms change. -> Report
struct Hello {
  std::string run_id;
  std::optional<Terms> terms;  // a second connection leaves them to the first
  std::string workspace;       // see `Reuse::workspace`
  int attempt = 1;             // a higher one than the machine knows lets a dev machine's job start again
  std::string takes_over;      // the run that has kept the machine; refused if its time is up
  int revision = 0;            // terms of a lower one than the machine has are ignored
  bool keeps_terms = false;    // from another computer, which changes nothing but keeps the machine on
  CollectorWish wish;
  std::string bytes;  // the run's papers, if they are to be replaced
};

// The records that supervisors have left for other computers, for each run on the machine. -> Papers
struct AskPapers {};
struct Papers {
  Words all;
};

// Has a controller's program answer this, whether or not its job still runs. -> Shown, until one has the status
struct Relay {
  std::string bytes;
};

// -> Host
struct Survey {
  bool wants_runtimes = false;
  bool wants_network = false;
  Variables limits;         // the job's own, which go before the machine's; see accel/limits.hpp
  bool asks_login = false;  // for the limits that its start-up files set
  Variables launch_limits;  // these hold if the machine has none, as when another shell goes on with a sweep
  std::optional<std::string> kind_of_node;  // asks about the cluster instead; see `Submit::kind_of_node`
  Words trial;  // arguments with which its scheduler is to try a job, without submitting one
};

inline constexpr std::size_t kPortsPerNode = 3;
struct Host {
  Inventory inventory;
  std::optional<Words> runtimes;  // Docker's, if it answers
  std::string architecture;       // x86_64 or arm64
  bool has_rdma = false;
  std::string address;
  std::string interface;
  std::vector<int> free_ports;
  std::string cluster;          // its scheduler's own listing of the nodes, or its answer to a trial
  std::string usual_partition;  // if the user's own variables name one
};

// Keeps other runs off these devices while this connection, and then the job, lasts. -> Claimed
struct Claim {
  std::vector<int> devices;  // see `Device::claim_number`
  bool shares = false;       // with runs that have claimed them too
};
struct Claimed {
  bool granted = false;
};

// Starts to fetch or build an image in the background, or says how far that is. -> PullState
struct Pull {
  std::string image;
  bool may_install_docker = false;
  std::string registry;
  std::string login;  // once it was asked for, as Docker's config.json has it under `auth`
  std::string identity_token;
  Seconds patience{0};
  std::string dockerfile;  // in the uploaded tree; `image` is then the name to give it
  std::string context;
  bool may_be_erased = false;  // by a stop, since the run does not resume on this machine
};
struct Image {
  std::string id;
  std::string digest;  // by which a registry knows it, or else the id
  Words entrypoint;
  Words command;
  std::string user;
  std::string folder;
};
struct PullState {
  bool done = false;
  bool has_docker = true;
  bool wants_login = false;
  std::uint64_t steps_done = 0;
  std::uint64_t steps = 0;
  Image image;
};

// Starts to fetch inputs and to try the store in the background, or says how far that is. -> Prepared
struct Prepare {
  Variables inputs;  // by name: an S3 URL, or a path on the machine
  std::string store;
  Seconds patience{0};
};

struct Prepared {
  bool done = false;
  Variables paths;
};

// From the reply on, the connection carries ports; see tunnel.hpp. -> Done
struct Tunnel {};

// -> Report, as soon as there is news, patience has run out, or the client sends `Alive`. If much stdout is waiting,
// any number of `Shown` bring it first.
struct Watch {
  std::uint64_t stdout_offset = 0;
  std::uint64_t stderr_offset = 0;
  Seconds patience{0};
  std::uint64_t samples_offset = 0;
  std::uint64_t marks_offset = 0;
  std::size_t warnings_seen = 0;
  std::uint64_t packages_size = 0;
  std::uint64_t metrics_offset = 0;
};

// Starts a command, or a shell, beside the job. It has no reply: `Shown` comes unasked until one has the status.
struct Enter {
  Words command;
  std::optional<Screen> screen;
};
struct Shown {
  bool is_stderr = false;
  std::string bytes;
  std::optional<int> status;
};

// For the stdin of that command, or else of the job. -> Typed
struct Type {
  std::string typist;        // names the command that sends it, over however many connections
  std::uint64_t offset = 0;  // how much that has sent before
  std::string bytes;
  bool last = false;
  std::optional<Screen> screen;
};
struct Typed {
  std::uint64_t offset = 0;  // up to which it has been taken
};

struct Stop {};  // -> Done

struct ClearCache {};  // of sources. -> Done

struct GrowDisk {};  // -> Report

// The run is collected, and the machine waits this long for another to take over. -> Done
struct Idle {
  Seconds span{0};
};

// Ends the job and removes every trace of the run. -> Done
struct Remove {
  std::string workspace;  // to remove too
};

// Further connections for large frames; see `Channel::add_lane`. With no name it ends them, else -> Done
struct Widen {
  std::string name;
};
// The only request of such a connection. -> Done
struct Join {
  std::string name;
  std::size_t lane = 0;
};
// Stands for the next frame of that lane.
struct Detour {
  std::size_t lane = 0;
};

// A message is sent as its place here. Add at the end: a container's agent may be of an earlier release, and gets
// `Start`.
using Message =
    std::variant<Done, Failure, Report, Hello, Survey, Host, Claim, Claimed, Pull, PullState, Prepare, Prepared, Upload,
                 Needs, Batch, Seal, Sealed, Edit, Edited, Start, Watch, Stop, List, ListingPart, Fetch, GrowDisk, Idle,
                 Remove, Alive, Enter, Shown, Type, Typed, AskPapers, Papers, Relay, Foresee, Install, Installed,
                 Enlist, Submit, Glance, Glanced, Visit, Tunnel, Compare, Compared, Widen, Join, Detour, ClearCache>;

// A message as structure and bulk bytes, which need no parsing.
struct Encoded {
  std::string header;
  std::string body;
};

Encoded encode(Message message);
Message decode(Encoded encoded);

}  // namespace rrun::wire
