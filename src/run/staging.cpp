#include "run/staging.hpp"

#include "base/units.hpp"
#include "run/extension.hpp"
#include "sync/snapshot.hpp"

namespace rrun {
namespace {

wire::PullState ask_for_image(Session& session, Connection& connection, const std::string& image, Seconds patience) {
  return connection.with_link([&](AgentLink& link) {
    heed_extension(session, link);
    return link.ask<wire::PullState>(wire::Pull{image, session.provider().is_rented(), patience});
  });
}

}  // namespace

void upload_folder(Session& session, Connection& connection) {
  const Snapshot snapshot(session.job().source, session.files().snapshot());
  const Manifest& manifest = snapshot.manifest();
  const std::uint64_t total = total_size(manifest);
  const std::string what = fmt::format("{} ({})", count_of(count_files(manifest), "file"), format_size(total));
  session.events().begin("upload", "Sending " + what);
  connection.with_link([&](AgentLink& link) {
    const auto there = link.ask<wire::UploadState>(wire::Upload{});
    std::uint64_t done = there.offset;
    for (std::size_t i = 0; i < there.entries && i < manifest.size(); ++i) done += manifest[i].size;
    Batcher batcher([&](Batch batch) {
      done += batch.bytes.size();
      link.send(std::move(batch));
      session.events().progress(done, total, "bytes");
      heed_extension(session, link);
    });
    snapshot.send(batcher, there.entries, there.offset);
    link.ask<wire::UploadState>(wire::Upload{});
  });
  session.events().end("Sent " + what);
}

void begin_pull(Session& session, Connection& connection, const std::string& image) {
  ask_for_image(session, connection, image, 0s);
}

bool finish_pull(Session& session, Connection& connection, const std::string& image) {
  EventLog& events = session.events();
  events.begin("pull", "Pulling " + image);
  wire::PullState state;
  while (!(state = ask_for_image(session, connection, image, 250ms)).done) {
    if (state.steps > 0) events.progress(state.steps_done, state.steps, "steps");
  }
  if (state.has_docker) {
    events.end(fmt::format("Image {} is ready", image));
  } else if (session.job().image.empty()) {
    events.warn("The machine has neither Docker nor sudo, so the job runs without a container");
  } else {
    throw Error(fmt::format("the image {} needs Docker, which {} lacks", image, session.machine().target),
                "Install Docker there, or run without a container: --image none.");
  }
  return state.has_docker;
}

}  // namespace rrun
