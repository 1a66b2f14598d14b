#include "controller/control.hpp"

#include "base/files.hpp"
#include "base/units.hpp"
#include "control/launch.hpp"
#include "control/visiting.hpp"
#include "controller/orders.hpp"
#include "job/carried.hpp"
#include "ledger/record_codec.hpp"
#include "relay/parcel.hpp"
#include "store/s3.hpp"
#include "supervise/session/notices.hpp"
#include "sync/snapshot.hpp"

namespace rrun {
namespace {

constexpr int kMostStalls = 3;

// Its results, if they were sent, count as received here.
void enter_earlier_run(Ledger& ledger, const Parcel& parcel, Records records) {
  RunRecord& run = records.run;
  run.job.results = parcel.earlier_results(run.id);
  run.life.stage = Stage::kSettled;
  run.sharing.standing = Standing::kVisitor;
  run.project.git.reset();  // there is no repository here to ask
  const RunFiles files = ledger.home().run(run.id);
  make_private_folder(files.root);
  if (path_exists(run.job.results))
    save_manifest(files.receipt(), scan_tree(run.job.results, [](const Entry&) { return true; }));
  ledger.put(records);
}

void begin_series(Ledger& ledger, const Parcel& parcel, const RunRecord& root, std::vector<Member> members) {
  const RunFiles files = ledger.home().run(root.id);
  make_private_folder(files.root);
  Snapshot::duplicate(parcel.snapshot(), files.snapshot());
  for (Member& member : members) make_local(member.job, parcel.results() / std::to_string(member.number), "");
  ledger.put(root.id, {{without_machine(root)}, members});
}

// A new instance gets its role's keys after a moment. A host of the user's that has none gets none by waiting.
void plan_with_patience(LaunchPlan& plan, const Home& home, const RunRecord& root) {
  for (Backoff backoff(2s, 30s);; pause(backoff.next())) {
    try {
      return plan_machine(plan, home, {});
    } catch (const Error& error) {
      const bool lacks_keys = error.kind() == Error::Kind::kCredentials && environment_value(carried::kHost);
      const bool is_cancelled = path_exists(home.run(root.id).cancel_request());
      if (!error.may_pass() || lacks_keys || is_cancelled || now() > root.life.created_at + 2 * root.job.boot_timeout)
        throw;
    }
  }
}

// Or each of them would wait for keys that never come.
void try_cloud_of(const std::vector<Member>& members, const Home& home, const RunRecord& root) {
  const auto first = std::ranges::find_if(members, [](const Member& each) { return traits_of(each.job).is_acquired; });
  if (first == members.end() || !environment_value(carried::kHost)) return;
  LaunchPlan plan{.run = {.job = first->job}};
  make_local(plan.run.job, "", "");
  plan_with_patience(plan, home, root);
}

// The machine is planned anew, with this computer's credentials and address.
std::vector<SupervisorProcess> begin_run(Ledger& ledger, const Parcel& parcel, const RunRecord& root,
                                         Payload& payload) {
  LaunchPlan plan{.run = root, .ready_snapshot = parcel.snapshot()};
  plan.payload = resolve_payload(root.job, current_environment());
  plan.payload.notify = payload.notify;
  plan.machine.id = plan.machine.run_id = root.id;
  plan.machine.target = target_of_node(root.job, 0);
  plan_with_patience(plan, ledger.home(), root);
  payload = plan.payload;
  return launch(ledger, plan, {});
}

bool is_anything_supervised(Ledger& ledger, const std::string& root_id) {
  return std::ranges::any_of(ledger.unsettled_parts(root_id),
                             [&](const RunRecord& run) { return is_supervised(ledger.home().run(run.id)); });
}

// Nobody is here to see to a stall, so it is simply tried again. A supervisor that is still at it is waited for.
void persist(Ledger& ledger, const std::string& root_id, const Payload& payload,
             const std::function<void(Follower&)>& follow) {
  for (int stalls = 1;; pause(10s, [&] { carry_out_orders(ledger); })) {
    try {
      Follower follower(ledger, ledger.node_ids(root_id));
      follower.set_payload(payload);
      return follow(follower);
    } catch (const Stalled&) {
      if (!is_anything_supervised(ledger, root_id) && ++stalls > kMostStalls) throw;
    }
  }
}

void tell_of_end(Ledger& ledger, const Records& controller, const Words& notify) {
  const std::string& root_id = controller.run.series_id;
  Notice notice = notice_of_end(ledger, root_id);
  const Seconds age = std::max<Seconds>(now() - controller.run.life.created_at, kMinimumBilledTime);
  if (notice.cost_usd) *notice.cost_usd += controller.machine.plan.hourly_usd().value_or(0) * (age / 1h);
  notice.next = "rrun fetch " + root_id;
  if (!ledger.run(root_id).is_end_notified) post_all(notify, notice, ledger.home().run(root_id));
  ledger.update_run(root_id, [](RunRecord& run) { run.is_end_notified = true; });
}

// To read what a spot instance has saved there. Without it the work goes on until that is needed.
void get_store_client(Ledger& ledger, const Dossier& briefing) try {
  const auto has_store = [](const auto& each) { return !each.job.store.empty(); };
  if (has_store(briefing.runs.at(1).run) || std::ranges::any_of(briefing.members, has_store))
    require_s3_client(traits_of(briefing.runs.front().run.job).may_install, {});
} catch (const Error& error) {
  EventLog(ledger.home().run(briefing.runs.at(1).run.id))
      .warn(fmt::format("The controller cannot read the store: {}", error.what()));
}

}  // namespace

void control(Ledger& ledger, const Words& notify) {
  const Parcel parcel = Parcel::around(ledger.home());
  const Dossier briefing = decode_dossier(read_file(parcel.briefing(), kGiB));
  for (const Records& earlier : std::span(briefing.runs).subspan(2)) enter_earlier_run(ledger, parcel, earlier);
  RunRecord root = briefing.runs.at(1).run;
  make_local(root.job, parcel.results(), "");
  Payload payload{.notify = notify};
  try_cloud_of(briefing.members, ledger.home(), root);
  if (root.is_series()) begin_series(ledger, parcel, root, briefing.members);
  const auto supervisors =
      root.is_series() ? std::vector<SupervisorProcess>() : begin_run(ledger, parcel, root, payload);
  if (root.is_series()) try_start_supervisor(ledger.home(), root.id, SupervisorMode::kFull, payload);
  get_store_client(ledger, briefing);

  const auto meanwhile = [&] { carry_out_orders(ledger); };
  persist(ledger, root.id, payload, [&](Follower& follower) { follower.follow_to(Stage::kReleased, meanwhile); });
  tell_of_end(ledger, briefing.runs.front(), notify);
  try {
    Follower(ledger, ledger.node_ids(root.id)).follow_to_the_very_end(meanwhile);
  } catch (const Stalled&) {
    // What is left costs nothing, and whoever fetches the results removes it.
  }
}

}  // namespace rrun
