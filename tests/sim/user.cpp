#include "user.hpp"

#include "base/files.hpp"
#include "cleanup/elsewhere.hpp"
#include "cleanup/housekeeping.hpp"
#include "control/follower.hpp"
#include "control/launch.hpp"
#include "control/requests.hpp"
#include "controller/hand_over.hpp"
#include "controller/orders.hpp"
#include "series/series_plan.hpp"

namespace rrun::sim {
namespace {

using enum Story::Kind;

constexpr int kMostReturns = 8;
constexpr Seconds kKeep = 5min;

// Each of these does what the command of its name does, without the terminal.
class User {
 public:
  User(const Story& story, World& world, Promises& promises) : story_(story), world_(world), promises_(promises) {
    world.interfere = [this](Fault::Kind kind) {
      if (kind == Fault::Kind::kGc) command("gc", &User::gc);
      if (kind == Fault::Kind::kCancel) command("cancel", &User::cancel);
      if (kind == Fault::Kind::kExtend) command("extend", &User::extend_all);
      if (kind != Fault::Kind::kVisit) return;
      const std::array commands = {&User::look, &User::attach, &User::fetch, &User::cancel, &User::extend_all};
      const std::size_t choice = world_.scheduler.random() % commands.size();
      command(std::array{"logs", "attach", "fetch", "cancel", "extend"}.at(choice), commands.at(choice),
              &second_computer());
    };
  }

  void act() {
    command("launch", &User::launch_all);
    world_.scheduler.run(world_);
    if (story_.kind == kDev) {
      come_back();
      command("dev", &User::resume);
      world_.scheduler.run(world_);
    }
    if (story_.returns_elsewhere) see_to_all(second_computer());
    for (int returns = 0; Computer* busy = computer_with_work(); ++returns) {
      if (returns == kMostReturns)
        throw Broken{
            fmt::format("run {} never settles on the {}", busy->ledger->unsettled_runs().front().id, busy->name)};
      see_to_all(*busy);
    }
  }

 private:
  Computer& second_computer() {
    if (second_ == nullptr) second_ = &world_.add_computer("second", {world_.folder / "second"});
    return *second_;
  }

  Computer* computer_with_work() {
    for (Computer* computer : {&world_.computers.front(), second_}) {
      if (computer != nullptr && !computer->ledger->unsettled_runs().empty()) return computer;
    }
    return nullptr;
  }

  void see_to_all(Computer& computer) {
    come_back();
    story_.kind == kDev ? command("cancel", &User::cancel, &computer) : command("attach", &User::attach, &computer);
    world_.scheduler.run(world_);
    command("gc", &User::gc, &computer);
    world_.scheduler.run(world_);
  }

  // Of the computer that a command runs on.
  [[nodiscard]] Ledger& ledger() const { return *world_.here->ledger; }

  void come_back() {
    // Never less than the longest fault lasts, in all.
    world_.scheduler.run_for(std::max(story_.absence, std::exchange(least_absence_, least_absence_ + 5min)), world_);
    promises_.check_while_away();
  }

  void command(const std::string& name, void (User::*body)(), Computer* computer = nullptr) {
    world_.scheduler.start(computer != nullptr ? *computer : world_.computers.front(), name, [this, body] {
      try {
        world_.trace("begins");
        refresh_unattended_runs(ledger());
        (this->*body)();
      } catch (const Error& error) {
        world_.trace(fmt::format("fails: {}", error.what()));
      }
    });
  }

  [[nodiscard]] Job job_named(const std::string& name, const std::string& needed_file = {}, int merit = 0) const {
    Program program = story_.program;
    program.name = name;
    program.needed_file = needed_file;
    program.merit = merit;
    Job job{.command = program.command(), .on = story_.on, .name = name, .results = world_.folder / "results" / name};
    job.limits = story_.limits;
    job.controller = story_.controller;
    job.nodes = story_.kind == kNodes ? 2 : 1;
    job.cloud.spot = story_.spot;
    if (story_.on == World::kPods) job.image = "image";
    if ((story_.spot || (story_.on == World::kPods && story_.kind != kDev)) && job.nodes == 1) job.retries = 2;
    if (story_.spot || story_.kind == kDev) job.mirror = 2min;
    if (story_.kind == kKept) job.keep = kKeep;
    if (story_.kind == kDev) job.idle_timeout = 5min;
    return job;
  }

  void launch_all() {
    story_.kind == kTrials || story_.kind == kStages || story_.kind > kDev
        ? launch_many()
        : launch_one("job", story_.detaches && story_.kind != kKept);
    if (story_.kind == kKept) {
      pause(story_.absence < kKeep ? story_.absence : kKeep - 4s);
      launch_one("next", story_.detaches);
    }
    if (!story_.returns_elsewhere) return;
    world_.struck.insert(Fault::Kind::kPowerCut);
    if (story_.controller.empty()) world_.struck_the_work.insert(Fault::Kind::kPowerCut);
    world_.scheduler.kill_all(world_.here);
  }

  void launch_one(const std::string& name, bool detaches) {
    LaunchPlan plan = plan_launch({job_named(name)}, story_.kind == kDev ? RunKind::kDev : RunKind::kJob, home_, {});
    // Choosing files needs git, which has no simulated time. A dev machine's folder has a model test of its own.
    if (story_.kind != kDev) {
      plan.run.job.source = SOURCE_FOLDER;
      plan.files.selection.manifest =
          scan_tree(SOURCE_FOLDER, [](const Entry& entry) { return entry.path == "main.cpp"; });
    }
    const auto controller = plan_controller(plan, home_, {});
    promises_.note_worst_bill(plan.budget ? plan.budget->worst_cost : 0);
    start_unfinished_clean_ups(ledger());
    Follower follower(ledger(), each_of(records_of_nodes(plan), [](const Records& node) { return node.run.id; }));
    if (controller) follower.take_over(hand_over(ledger(), plan, *controller, {}), controller->launch.payload);
    if (!controller) follower.take_over(launch(ledger(), plan, {}), plan.payload);
    follower.follow_to(detaches || story_.kind == kDev ? Stage::kRunning : Stage::kReleased, {});
  }

  [[nodiscard]] std::vector<MemberJob> members() const {
    const auto member = [&](const std::string& name, const std::string& after, int merit, bool is_trial) {
      Job job = job_named(name, after.empty() ? "" : Program{after}.file_of_step(story_.program.steps), merit);
      job.limits.max_cost.reset();
      if (story_.kind == kHalving) job.stops_early_from = 0;
      const bool is_in_stage = is_trial && story_.kind == kSearch;
      return MemberJob{name,
                       is_trial ? Words{"name=" + name} : Words(),
                       job,
                       true,
                       is_in_stage ? "train" : "",
                       is_in_stage ? story_.parallel : 0};
    };
    if (story_.kind == kTrials) return {member("first", "", 0, true), member("second", "", 0, true)};
    if (story_.kind == kStages) return {member("first", "", 0, false), member("second", "first", 0, false)};
    if (story_.kind == kHalving)
      return {member("fair", "", 2, true), member("poor", "", 1, true), member(kBestTrial, "", 3, true)};
    return {member("prepare", "", 0, false), member("poor", "prepare", 1, true), member(kBestTrial, "prepare", 3, true),
            member("evaluate", kBestTrial, 0, false)};
  }

  void launch_many() {
    SeriesRequest request{story_.kind == kStages || story_.kind == kSearch, {job_named("all")}, members()};
    request.whole.parallel = story_.parallel;
    SeriesPlan plan = plan_series(request, {}, home_, {});
    const auto controller = plan_controller(plan, home_, {});
    promises_.note_worst_bill(plan.worst_cost);
    Follower follower(ledger(), {plan.run.id});
    follower.take_over(controller ? hand_over(ledger(), plan, *controller, {}) : launch_series(ledger(), plan, {}),
                       controller ? controller->launch.payload : Payload());
    follower.follow_to(story_.detaches ? Stage::kRunning : Stage::kReleased, {});
  }

  void find_runs() {
    const Discovery discovery = discover_with_ledger(ledger(), {}, {});
    for (const FoundMachine& found : discovery.machines) {
      if (!ledger().has_run(found.root_id())) visit(ledger(), discovery, found.root_id(), {});
    }
  }

  std::set<std::string> open_runs() {
    if (world_.here == second_) find_runs();
    std::set<std::string> ids;
    for (const RunRecord& run : ledger().unsettled_runs()) {
      if (run.series_id.empty()) ids.insert(run.visible_id());
    }
    return ids;
  }

  Follower ask_and_follow(const std::string& id) {
    world_.last_command_at = now();
    ask_for(ledger(), id);
    want_results(ledger(), ledger().run(id));
    return {ledger(), ledger().node_ids(id)};
  }

  void attach() {
    for (const std::string& id : open_runs()) ask_and_follow(id).follow_to(Stage::kReleased, {});
  }

  void look() {
    for (const std::string& id : open_runs()) Follower(ledger(), ledger().node_ids(id)).follow_to(Stage::kEnded, {});
  }

  // Of a series that has no controller, a second computer's fetch is an attach to what is running.
  void fetch() {
    for (const std::string& id : open_runs()) {
      const RunRecord run = ledger().run(id);
      if (run.is_series() && !run.controller.is_there) return attach();
      world_.last_command_at = now();
      ask_for(ledger(), id);
      const int request = request_fetch(ledger(), ledger().node_ids(run.supervised_id()));
      Follower(ledger(), ledger().node_ids(run.supervised_id())).follow_to_answer(&Requests::fetch, request, {});
    }
  }

  void extend_all() {
    for (const std::string& id : open_runs()) {
      world_.last_command_at = now();
      ask_for(ledger(), id);
      promises_.note_extension();
      extend(ledger(), id, {"+10m", story_.limits.max_cost ? "+1" : ""}, {}, {});
    }
  }

  void cancel() {
    for (const std::string& id : open_runs()) {
      Follower follower = ask_and_follow(id);
      promises_.note_cancel();
      request_cancel(ledger().home(), ledger().node_ids(id));
      follower.follow_to(Stage::kReleased, {});
    }
  }

  void resume() {
    for (const std::string& id : open_runs()) {
      if (ledger().run(id).life.stage >= Stage::kEnded) continue;
      world_.last_command_at = now();
      promises_.note_resume();
      const int request = request_resume(ledger(), id, [](RunRecord&) {});
      Follower(ledger(), {id})
          .follow_until(
              [request](const RunRecord& seen) {
                return seen.requests.resume.answered >= request || seen.life.stage > Stage::kRunning;
              },
              {});
    }
  }

  void gc() { collect_garbage(ledger(), {}, {}); }

  const Story& story_;
  World& world_;
  Promises& promises_;
  Computer* second_ = nullptr;
  const Home& home_ = world_.computers.front().ledger->home();
  Seconds least_absence_{0};
};

}  // namespace

void act_out(const Story& story, World& world, Promises& promises) { User(story, world, promises).act(); }

}  // namespace rrun::sim
