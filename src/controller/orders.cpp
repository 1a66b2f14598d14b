#include "controller/orders.hpp"

#include <cmath>

#include "base/files.hpp"
#include "base/units.hpp"
#include "control/kept_machines.hpp"
#include "controller/share.hpp"
#include "relay/parcel.hpp"
#include "series/series_requests.hpp"
#include "target/registry.hpp"

namespace rrun {
namespace {

// False if the run has come home meanwhile.
bool place_order(Ledger& ledger, const relay::Order& order, const Audience& audience, const CancelCheck& cancel_check) {
  const std::string controller_id = ledger.run(order.run_id).controller.id;
  const int number = ledger
                         .update_run(controller_id,
                                     [&](RunRecord& run) {
                                       run.requests.orders.push_back(relay::encode(order));
                                       ++run.requests.order.asked;
                                     })
                         .requests.order.asked;
  const auto answer = [&] { return ledger.run(controller_id).requests.order; };
  Follower follower(ledger, {order.run_id}, audience);
  follower.skip_past_events();
  follower.follow_until([&](const RunRecord& run) { return answer().answered >= number || !run.controller.is_there; },
                        cancel_check);
  if (answer().answered < number) return false;
  throw_if_set(answer().problem);
  return true;
}

void extend_here(Ledger& ledger, const std::string& run_id, const Extension& extension, const Audience& audience,
                 const CancelCheck& cancel_check) {
  if (ledger.run(run_id).is_series()) return extend_series(ledger, run_id, extension, cancel_check);
  Follower follower(ledger, ledger.node_ids(run_id), audience);
  follower.skip_past_events();
  const int request = request_extension(ledger, ledger.node_ids(run_id), extension);
  const RunRecord run = follower.follow_to_answer(&Requests::extend, request, cancel_check);
  if (run.requests.extend.answered < request) throw Error(kTooLateToExtend);
  throw_if_set(run.requests.extend.problem);
}

// What the controller needs to outlast the work under its new limits. It also holds all results, so its disk grows too.
Extension extension_of_controller(Ledger& ledger, const RunRecord& run, const Records& controller,
                                  Extension& extension) {
  const RunRecord root = ledger.run(run.root_id());
  std::vector<Job> jobs = root.is_series() ? std::vector<Job>() : std::vector{root.job};
  for_each_member(ledger, root.id, [&](const Member& member) { jobs.push_back(member.job); });
  const Seconds time_before = time_for_controller(jobs);
  std::vector<Job> own = {run.job};
  const Seconds own_before = time_for_controller(own);
  for (Job& job : run.id == root.id ? jobs : own) raise_limits(job.limits, {.max_time = extension.max_time});
  const Seconds more =
      run.id == root.id ? time_for_controller(jobs) - time_before : time_for_controller(own) - own_before;

  Extension needed{.disk = extension.disk};
  if (is_finite(controller.run.job.limits.max_time) && more > 0s)
    needed.max_time = is_finite(more) ? fmt::format("+{:.0f}s", std::ceil(more.count())) : "none";
  Limits limits = root.job.limits;
  if (run.id != root.id || extension.max_cost.empty() || !limits.max_cost) return needed;
  raise_limits(limits, {.max_cost = extension.max_cost});
  // In proportion, since what was right for the first cap is at least enough for a larger one.
  extension.for_controller = limits.for_controller * limits.max_cost.value_or(0) / root.job.limits.max_cost.value();
  const double gained = extension.for_controller - limits.for_controller;
  needed.max_cost = !limits.max_cost ? "none" : gained > 0 ? fmt::format("+{:.6f}", gained) : "";
  return needed;
}

void fetch_all(Ledger& ledger, const std::string& root_id) {
  std::map<std::string, int> requests;
  for (const RunRecord& run : ledger.unsettled_parts(root_id)) {
    if (run.kind == RunKind::kJob && run.node.number == 0 && run.life.stage == Stage::kRunning)
      requests[run.id] = request_fetch(ledger, ledger.node_ids(run.id));
  }
  for (const auto& [id, request] : requests)
    throw_if_set(
        Follower(ledger, ledger.node_ids(id)).follow_to_answer(&Requests::fetch, request, {}).requests.fetch.problem);
}

Problem carry_out(Ledger& ledger, const relay::Order& order) try {
  if (order.kind == relay::Order::Kind::kFetch) fetch_all(ledger, order.run_id);
  if (order.kind == relay::Order::Kind::kExtend) extend_here(ledger, order.run_id, order.extension, {}, {});
  if (order.kind == relay::Order::Kind::kDiscard) discard(ledger, order.run_id);
  return {};
} catch (const Error& error) {
  return {error.what(), error.cure()};
}

}  // namespace

void extend(Ledger& ledger, const std::string& run_id, Extension extension, const Audience& audience,
            const CancelCheck& cancel_check) {
  if (const RunRecord run = ledger.run(run_id); run.controller.is_there) {
    const Records controller = ledger.records(run.controller.id);
    if (!controller.run.life.parked) require_known_limits(run);
    if (controller.run.life.parked || controller.run.life.stage > Stage::kRunning) {
      throw Error(
          fmt::format("the controller of run {} has ended", run.root_id()),
          fmt::format("`rrun attach {}` collects from it, and takes over what is still running.", run.root_id()));
    }
    const Extension needed = traits_of(controller.run.job).is_acquired
                                 ? extension_of_controller(ledger, run, controller, extension)
                                 : Extension();
    if (!(needed.max_time + needed.max_cost + needed.disk).empty())
      extend_here(ledger, controller.run.id, needed, {}, cancel_check);
    if (place_order(ledger, {relay::Order::Kind::kExtend, run_id, extension}, audience, cancel_check)) return;
    throw Error("the controller has ended before it answered",
                fmt::format("`rrun show {}` has the limits as they are now.", run_id));
  }
  extend_here(ledger, run_id, extension, audience, cancel_check);
}

void discard_there(Ledger& ledger, const std::string& run_id, const CancelCheck& cancel_check) {
  if (ledger.run(run_id).controller.is_there)
    place_order(ledger, {relay::Order::Kind::kDiscard, run_id}, {}, cancel_check);
}

void carry_out_orders(Ledger& ledger) {
  const Parcel parcel = Parcel::around(ledger.home());
  for (const fs::path& file : items_in(parcel.orders())) {
    const fs::path answer = parcel.answers() / file.filename();
    if (!is_plain(file.filename().native(), "-") || path_exists(answer)) continue;  // the first is still being written
    make_private_folder(parcel.answers());
    write_file_atomically(answer, relay::encode(carry_out(ledger, relay::decode_order(read_file(file, kMiB)))));
  }
}

}  // namespace rrun
