#include "run/collect.hpp"

#include "base/units.hpp"
#include "run/copy_results.hpp"
#include "run/slow_link.hpp"

namespace rrun {
namespace {

class Parked : public std::exception {};

std::string some_of(Words paths) {
  constexpr std::size_t kMostNamed = 5;
  const std::string more = paths.size() > kMostNamed ? fmt::format(" and {} more", paths.size() - kMostNamed) : "";
  paths.resize(std::min(paths.size(), kMostNamed));
  return printable(join(paths, ", ")) + more;
}

Copied copy_once(Session& session, AgentLink& link) {
  SlowLinkCheck slow_link(session);
  return copy_results(link, session.run(), session.files(), [&](std::uint64_t done, std::uint64_t total) {
    session.events().progress(done, total, "bytes");
    if (slow_link.parks(done, total)) throw Parked();
  });
}

Copied copy_all(Session& session, Connection& connection) {
  for (int passes = 1;; ++passes) {
    try {
      Copied copied = connection.with_link([&](AgentLink& link) { return copy_once(session, link); });
      if (copied.missing.empty()) return copied;
      if (passes < 3) continue;
      throw Error(fmt::format("{} could not be read on the machine: {}", count_of(copied.missing.size(), "result file"),
                              some_of(copied.missing)),
                  "Check their permissions, and that nothing still writes them.");
    } catch (const Parked&) {
      continue;  // the next connection starts it again
    }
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
  if (!copied.diverted.empty()) {
    events.warn("Local files were in the way and are kept. The results are beside them: " + some_of(copied.diverted));
  }
  const std::size_t files = count_files(listing.entries);
  events.end(files == 0
                 ? "Found no results"
                 : fmt::format("Collected {} ({})", count_of(files, "file"), format_size(total_size(listing.entries))));
  session.update([&](RunRecord& run) {
    run.result_files = files;
    run.result_bytes = total_size(listing.entries);
    run.busy_files = 0;
    run.life = after(run.life, {Fact::Kind::kCollected});
  });
}

}  // namespace rrun
