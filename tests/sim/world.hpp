#pragma once

#include <deque>
#include <set>

#include "control/supervisor_process.hpp"
#include "instance.hpp"
#include "scheduler.hpp"

namespace rrun::sim {

// What goes wrong at one step of a history. A step is either side of a commit, of a cloud call or of a message.
struct Fault {
  enum class Kind {
    kKill,
    kPowerCut,
    kLostReply,
    kReclaim,
    kExpiredLogin,
    kOffline,
    kFullDisk,
    kSleep,
    kCancel,
    kGc,
    kExtend,
    kVisit
  };
  static constexpr std::array kNames = {"kill",          "power cut", "lost reply", "reclaim",
                                        "expired login", "offline",   "full disk",  "a day asleep",
                                        "cancel",        "gc",        "extend",     "second computer"};

  Kind kind = Kind::kKill;
  int step = 0;
  Seconds after_step{0};  // so that it can also strike while all are waiting
  Seconds lasts = 10min;
};

// A laptop or a controller, with a real ledger and real folders. A fault strikes the one that takes the step.
struct Computer : Place {
  std::string name;
  std::optional<Ledger> ledger;
  RemoteRun* job = nullptr;  // of a controller
  Instant offline_until;
  Instant expired_until;
  Instant disk_full_until;
  int outages = 0;
};

// The user's computers, a cloud, a host, and what goes wrong between them.
class World : public Outside, public SupervisorRunner {
 public:
  static constexpr const char* kHost = "host";
  static constexpr const char* kPods = "cloud:pods";  // which cost nothing, and whose disks outlast an eviction
  static constexpr const char* kCluster = "cluster";  // whose login node is that host

  World(std::uint64_t seed, fs::path root, std::vector<Fault> faults, bool traces);
  World(const World&) = delete;
  World& operator=(const World&) = delete;
  ~World() override;

  static World& current();

  [[nodiscard]] Instant next_event() const override;
  void catch_up() override;
  void switch_to(Place* place) override;
  std::function<bool()> start(const Home& home, const std::string& run_id, Fd lock, SupervisorMode mode,
                              const std::optional<Payload>& payload) override;
  void kill(const RunFiles& files) override;

  void step(std::string_view what, int detail = 0);
  bool may_commit();
  bool loses_reply() { return std::exchange(loses_reply_, false); }
  [[nodiscard]] bool is_offline() const { return scheduler.time() < here->offline_until; }
  [[nodiscard]] bool has_struck(Fault::Kind kind) const { return struck.contains(kind); }
  // Throws as a cloud's client does, before or after the `effect`.
  void call_cloud(std::string_view name, const CancelCheck& cancel_check, const std::function<void()>& effect);
  Instance* find_instance(const std::string& id);
  Computer& add_computer(const std::string& name, const Home& home);

  // For what the agent of another machine does.
  void act_as(Computer& computer, const std::function<void()>& action);

  void trace(std::string_view text) const;

  Scheduler scheduler;
  const fs::path folder;
  std::deque<Computer> computers;  // the laptop first
  Computer* here = nullptr;
  std::deque<Instance> instances;
  std::function<void(Fault::Kind)> interfere;  // for the faults that are the user's commands
  std::function<void()> before_new_instance;
  Instant last_command_at;  // of those that ask for a run
  std::multiset<Fault::Kind> struck;
  std::multiset<Fault::Kind> struck_the_work;  // without those on a laptop that a controller had relieved
  int steps = 0;

 private:
  void strike(const Fault& fault);
  void reclaim();
  void stop_nodes_of_failed_groups();

  std::vector<Fault> faults_;
  std::multimap<Instant, Fault> delayed_;
  bool traces_;
  bool loses_reply_ = false;
  bool is_making_a_ledger_ = false;
  bool is_disk_full_ = false;
};

}  // namespace rrun::sim
