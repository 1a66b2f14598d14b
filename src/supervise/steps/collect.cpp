#include "supervise/steps/collect.hpp"

#include "base/units.hpp"
#include "supervise/session/slow_link.hpp"
#include "transfer/copy_results.hpp"

namespace rrun {
namespace {

constexpr int kMostFruitlessConnections = 10;

// How far all connections together have come.
struct Progress {
  std::uint64_t most_done = 0;
  int connections_without = 0;
};

Copied copy_once(Session& session, AgentLink& link, Progress& progress) {
  // Each new connection keeps the instance on, so a link that always breaks at the same point must not be tried for
  // ever.
  if (++progress.connections_without > kMostFruitlessConnections && has_own_machine(session.run()))
    throw Error("the connection keeps breaking before any more of the results has arrived", "Try another network.");
  SlowLinkCheck slow_link(session);
  return copy_results(link, session.run(), session.files(), [&](std::uint64_t done, std::uint64_t total) {
    if (done > progress.most_done) progress = {done};
    session.events().progress(done, total, "bytes");
    if (slow_link.parks(done, total)) throw Interrupted{Interrupted::Reason::kBeginAgain};
  });
}

Copied copy_all(Session& session, Connection& connection) {
  Progress progress;
  for (int passes = 1;; ++passes) {
    Copied copied = connection.with_link([&](AgentLink& link) {
      connection.require_turn();
      return copy_once(session, link, progress);
    });
    if (copied.missing.empty()) return copied;
    if (passes < 3) continue;
    throw Error(fmt::format("{} could not be read on the machine: {}", count_of(copied.missing.size(), "result file"),
                            some_of(copied.missing)),
                "Check their permissions, and that nothing still writes them.");
  }
}

}  // namespace

void collect_results(Session& session, Connection& connection) {
  EventLog& events = session.events();
  events.begin("collect", "Collecting results");
  const Copied copied = copy_all(session, connection);
  const Listing& listing = copied.listing;
  for (const std::string& output : listing.unmatched) {
    events.warn(fmt::format("--output {} matches nothing that the job wrote, so all that changed came back",
                            in_quotes(output)));
  }
  for (const std::string& warning : copied.warnings) events.warn(warning);
  if (const Words links = links_leading_out(listing.entries); !links.empty()) {
    events.warn("These results are links that lead out of the job's folder; what they point to is not brought back: " +
                some_of(links));
  }
  const std::size_t files = count_files(listing.entries);
  events.end(files == 0
                 ? "Found no results"
                 : fmt::format("Collected {} ({})", count_of(files, "file"), format_size(total_size(listing.entries))));
  connection.mark_as_collected();
  session.update([&](RunRecord& run) {
    run.totals.result_files = files;
    run.totals.result_bytes = total_size(listing.entries);
    run.totals.busy_files = 0;
    run.totals.downloaded_bytes += copied.downloaded_bytes;
    run.life = after(run.life, {LifecycleEvent::Kind::kCollected});
  });
}

}  // namespace rrun
