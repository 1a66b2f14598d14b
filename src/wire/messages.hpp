#pragma once

// What rrun and its agent say to each other. rrun always sends its own agent, so both ends are of one version.
// Each request names its reply, and may be repeated. `Failure` may come in its place, and ends the connection.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "accel/device.hpp"
#include "base/environment.hpp"
#include "base/screen.hpp"
#include "base/text.hpp"
#include "base/time.hpp"
#include "sync/batch.hpp"
#include "sync/replica.hpp"
#include "sync/results_folder.hpp"
#include "sync/two_way.hpp"

namespace rrun::wire {

// What the machine enforces with no client. Spans, not moments, because the two clocks differ.
struct Terms {
  bool guarded = false;  // the machine has a guard, whose deadline the agent must keep moving
  Seconds boot_timeout = kForever;
  Seconds hold = kForever;
  Seconds grace = 30s;
  Seconds max_time = kForever;
  Seconds start_within = kForever;
  Seconds stop_within = kForever;
  Seconds power_off_within = kForever;
  Seconds idle_timeout = kForever;
  bool may_install = false;  // the machine is ours to format a disk on and to install programs on
  bool spot = false;
  bool client_notifies = false;  // of the job's end, as long as it is there
  bool is_queued = false;        // the machine is a cluster's login node, and a scheduler runs the job elsewhere
  bool has_typist = false;       // who waits for the echo of each key
  bool in_pod = false;           // whose first process is the guard
};

// Stored on machines by number: add to the end only.
enum class Phase { kWaiting, kRunning, kEnded };
enum class Ending {
  kExited,
  kCancelled,
  kTimeLimit,
  kCostLimit,
  kInterrupted,
  kCouldNotRun,
  kOtherNode,
  kReclaimed,
  kIdle
};

// Times are by the machine's clock.
struct JobStatus {
  Phase phase = Phase::kWaiting;
  Ending ending = Ending::kExited;
  int exit_code = 0;
  std::string detail;
  Instant started_at;
  Instant ended_at;                // while it runs: when it was last known to
  std::optional<int> failed_rank;  // the first of this node
  Instant rank_failed_at;
  bool ran_out_of_memory = false;
  Seconds processor_time{0};  // that the whole machine has used meanwhile
  std::string cure;           // with one, `detail` is the whole reason why the job has ended
  std::string why_behind;     // if it was cancelled by --stop-early on its node

  [[nodiscard]] bool has_succeeded() const {
    return phase == Phase::kEnded && ending == Ending::kExited && exit_code == 0;
  }
};

// When a quarter of the time is left, or an hour if that is less.
inline bool is_near_limit(Seconds used, Seconds left) {
  return is_finite(left) && left > 0s && left < std::min<Seconds>((used + left) / 4, 1h);
}

// What a scheduler has done with a job. To `JobStatus` it runs from the moment that it is submitted.
struct QueueStatus {
  std::string job;  // as the scheduler's users call it
  bool is_waiting = false;
  std::string why;  // it waits, in the scheduler's words
  std::optional<Instant> expected_at;
  int tries = 0;          // that have begun
  std::string why_again;  // the last one that is over was not the end
  std::string node;
  Seconds between_tries{0};
};

struct Done {};

// From the agent, between any two messages, for as long as it works or hears from the client.
struct Alive {};
inline constexpr Seconds kPulseInterval = 5s;

struct Failure {
  std::string message;
  std::string cure;
};

struct Report {
  JobStatus job;
  Instant clock;
  Seconds time_left = kForever;  // until a limit stops the job
  std::uint64_t stdout_size = 0;
  std::uint64_t stderr_size = 0;
  std::uint64_t disk_free = 0;
  std::uint64_t disk_size = 0;
  std::optional<Instant> powered_off_at;
  bool has_spot_notice = false;
  bool is_set_up = false;  // --setup is through
  std::uint64_t samples_size = 0;
  std::uint64_t marks_size = 0;  // see order_marks.hpp
  std::string store_problem;     // why the last copy to --store failed
  bool has_notified_of_end = false;
  bool is_absent = false;  // the machine has no folder of the run, yet or any more
  int revision = 0;        // of the terms in force
  std::string collector;   // see `CollectorWish`
  bool is_collected = false;
  Seconds setup_took{0};  // with --deps, once they are through
  QueueStatus queue;
  std::string disk_problem;        // why a node cannot write to the shared disk
  std::uint64_t metrics_size = 0;  // of their journal

  // In answer to `Watch`: `bytes` holds this much of stdout, of stderr and of marks, and then samples.
  std::uint64_t stdout_length = 0;
  std::uint64_t stderr_length = 0;
  std::uint64_t marks_length = 0;
  std::string bytes;
  Words warnings;        // those that have not been seen
  std::string packages;  // of the job's Python as NAME==VERSION lines, unless they have been seen
  std::string metrics;   // more of their journal; also in answer to `Glance`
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

// Where the keepers of a run's nodes find each other.
struct Group {
  std::size_t node = 0;
  Words addresses;
  std::vector<int> ports;
  std::string key;
  bool serves_lead = false;  // this node's job only serves mpirun on the first, and ends with it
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

// A part of a packed manifest. Only the last part has a reply, and makes this connection the one that uploads:
// any number of `Batch` follow, which have none, and then `Seal`. -> Needs
struct Upload {
  enum class Place { kWork, kInput, kOverlay };

  Place place = Place::kWork;
  std::string name;
  bool last = false;
  std::string bytes;
  std::string cache_key;  // the job's folder starts from the host's cached copy of that name, and becomes the next
  std::string inodes;     // of the same entries, packed
};

// During an upload, about the older version of a file in `Needs::older`. `bytes` are packed chunks in both: some of its
// groups, whose chunks are wanted; none at first, for all its groups. -> Compared
struct Compare {
  std::string path;
  std::uint64_t unit = 0;
  std::string bytes;
};
struct Compared {
  std::string bytes;
};

struct Seal {};  // -> Sealed

struct Sealed {
  std::string path;
};

// Overlays with a meaning of their own.
inline constexpr const char* kRestored = "restored";  // what the job had written in earlier attempts
inline constexpr const char* kEdits = "edits";        // the files of an `Edit`, which follows their `Seal`. -> Edited
inline constexpr const char* kRepositories = "repositories";  // a folder for each of `Start::repositories`, by number

enum class Role { kJob, kDev, kHolder, kController };

// What the machine needs for --notify. The job never sees it.
struct Notify {
  Words urls;
  std::string run;  // the one that the user launched, which may be a sweep or a pipeline
  std::string name;
  bool is_part = false;  // of that run, which cannot go on without its supervisor
  double spent_usd = 0;
  double hourly_usd = 0;
  bool is_cost_known = false;
  std::string own_run;
  bool is_guest = false;  // whose holder tells of all that is about the machine
};

// -> Report, once the job runs and needs no client
struct Start {
  Words command;
  std::string setup;
  Variables variables;
  std::string image;  // empty: no container
  Words docker_args;
  Words outputs;
  Seconds grace{0};
  Group group;

  Role role = Role::kJob;
  std::string vendor;
  std::vector<int> devices;
  Variables inputs;  // paths on the machine, by variable
  Variables links;   // to make in the job's folder: variables of `inputs`, by place
  Words overlays;
  std::string store;
  Seconds store_every = kForever;
  std::string setup_key;
  Words secret_names;
  Words checkpoints;

  std::string subfolder;        // the job's folder in the uploaded tree
  Words repositories;           // the folders in that tree which get a .git
  bool inherits_shell = false;  // its variables are those of the user's own shell
  std::string live_source;      // and then what the tree is a copy of
  Variables deps;               // the settings of agent/deps/install.sh; none: nothing is installed
  std::string deps_key;         // equal for equal environments
  Words tools;                  // to be fetched when the job calls one that it lacks
  std::string cache;            // for the two, as the machine chooses
  bool has_own_user = false;    // the image's, who has to be able to write to the tree
  bool has_input = false;
  std::optional<Screen> screen;  // of the terminal that it is to have
  Notify notify;
  std::string record;                      // of the run, for those who share `store`
  Words device_nodes;                      // see `DeviceAccess::nodes`
  std::string environment;                 // the folder for `deps`, if `Install` has chosen one
  Words container;                         // the command that enters `image`, where Docker does not
  int granted_cpus = 0;                    // if it has only a part of its machine, in a control group
  bool is_in_pod = false;                  // and so in its image already
  std::string metric;                      // as --metric has it
  std::optional<double> stops_early_from;  // that step, for a trial that judges itself
};

// Starts to download what `start` is going to install, while the rest of the folder is still on its way. -> Done
struct Foresee {
  Start start;
  Variables files;  // the content of those that declare it, by their place in the tree
};

// On a cluster, these three take the place of `Start`.
// Starts to make the folder and its environment ready on the login node, or says how far that is. -> Installed
struct Install {
  Start start;
  Seconds patience{0};
};

struct Installed {
  bool done = false;
  std::string environment;
};

// One run of the next `Submit`, which may be another than the one that was greeted. It has no reply.
struct Enlist {
  std::string run_id;
  Terms terms;
  Start start;
};

// Hands the enlisted runs to the scheduler, once. Each gets a copy of the greeted run's folder. -> Report
struct Submit {
  Words arguments;                // for the scheduler
  std::string cure;               // if it refuses them
  int nodes = 1;                  // so many runs in a row make one job
  Seconds time_limit = kForever;  // of one try
  int most_resumes = 0;           // after a preemption, or the failure of a node
  std::string kind_of_node;       // jobs with the same one are likely to meet the same devices

  // For the members of a sweep or a pipeline.
  std::string series;
  int most_at_once = 0;  // 0: no limit
  bool is_stage = false;
  std::string heat;                  // stands for the trials that --stop-early compares
  std::vector<Words> after;          // the nodes of each earlier stage whose results are to be taken from the cluster
  std::size_t series_ends_with = 0;  // the end of so many of its jobs; 0: not with these
};

// How runs of a cluster stand, with no connection for each. -> Glanced
struct Glance {
  Words run_ids;
  bool cancels = false;
  std::vector<std::uint64_t> metrics_offsets;
};

struct Glanced {
  std::vector<Report> reports;
};

// Passes the connection on to the node on which the job runs, where a new greeting is due. -> Done
struct Visit {};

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

// -> ListingPart, until one is the last
struct List {
  enum class What {
    kResults,
    kAllFiles,    // of a dev machine
    kUnfinished,  // what a spot notice has kept from being among the results
  };
  What what = What::kResults;
};
struct ListingPart {
  Manifest entries;
  Words busy;
  Words unmatched;
  bool last = false;
  bool job_is_running = false;  // still, after the listing was made; if not, a file may be one that it died writing
};

// -> any number of Batch, then Done. A file that has changed since it was listed is not completed.
struct Fetch {
  std::vector<Wanted> files;
};

struct GrowDisk {};  // -> Report

// The run is collected, and the machine waits this long for another to take over. -> Done
struct Idle {
  Seconds span{0};
};

// Ends the job and removes every trace of the run. -> Done
struct Remove {
  std::string workspace;      // to remove too
  bool clears_cache = false;  // of sources, and does nothing else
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
                 Enlist, Submit, Glance, Glanced, Visit, Tunnel, Compare, Compared, Widen, Join, Detour>;

// Keeps a `ListingPart` or a `Fetch` inside one frame, even with the longest paths.
inline constexpr std::size_t kEntriesPerMessage = 1000;

// A message as structure and bulk bytes, which need no parsing.
struct Encoded {
  std::string header;
  std::string body;
};

Encoded encode(Message message);
Message decode(Encoded encoded);

}  // namespace rrun::wire
