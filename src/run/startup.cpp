#include "run/startup.hpp"

#include "base/files.hpp"
#include "base/units.hpp"
#include "job/budget.hpp"
#include "run/extension.hpp"
#include "run/job_setting.hpp"
#include "sync/snapshot.hpp"

namespace rrun {
namespace {

using enum Fact::Kind;

class Startup {
 public:
  Startup(Session& session, Connection& connection)
      : session_(session), connection_(connection), events_(session.events()) {}

  void run(const Payload& payload) {
    acquire();
    const wire::Report machine = connect();
    const wire::Devices devices = devices_of(session_.machine().plan, connection_.ask<wire::Devices>(wire::Survey{}));
    image_ = choose_image(session_.job(), session_.machine().plan, devices);
    const auto explain_misfit = vendor_by_id(devices.vendor).explain_misfit;
    const std::string misfit = explain_misfit != nullptr ? explain_misfit(devices.driver, image_.image) : "";
    if (!misfit.empty()) events_.warn(misfit);
    if (!image_.image.empty()) ask_for_image(0s);  // so that it is pulled during the upload
    if (!session_.job().source.empty()) upload(machine.disk_free);
    if (!image_.image.empty()) wait_for_image();
    start(make_start(session_.run(), payload, devices, image_));
  }

 private:
  void acquire() {
    if (!session_.provider().is_rented()) return;
    events_.begin("launch", fmt::format("Launching {}", session_.job().on));
    session_.provider().acquire();
    session_.terms();  // from here on start-up has a deadline
    events_.end(fmt::format("Launched {}", session_.machine().instance.id));
  }

  wire::Report connect() {
    events_.begin("connect", "Connecting");
    wire::Report report = connection_.greet();
    const MachineRecord machine = session_.machine();
    events_.end("Connected to " + (machine.instance.address.empty() ? machine.target : machine.instance.address));
    return report;
  }

  void upload(std::uint64_t disk_free) {
    const Snapshot snapshot(session_.job().source, session_.files().snapshot());
    const Manifest& manifest = snapshot.manifest();
    const std::uint64_t total = total_size(manifest);
    const std::string what = fmt::format("{} ({})", count_of(count_files(manifest), "file"), format_size(total));
    events_.begin("upload", "Sending " + what);
    connection_.with_link([&](AgentLink& link) {
      const auto there = link.ask<wire::UploadState>(wire::Upload{});
      std::uint64_t done = there.offset;
      for (std::size_t i = 0; i < there.entries && i < manifest.size(); ++i) done += manifest[i].size;
      if (done == 0 && total > disk_free) {
        throw Error(
            fmt::format("the folder takes {}, and the machine has {} free", format_size(total), format_size(disk_free)),
            "Exclude data, give a larger --disk, or choose another --remote-dir.");
      }
      Batcher batcher([&](Batch batch) {
        done += batch.bytes.size();
        link.send(std::move(batch));
        events_.progress(done, total, "bytes");
        heed_extension(session_, link);
      });
      snapshot.send(batcher, there.entries, there.offset);
      link.ask<wire::UploadState>(wire::Upload{});
    });
    events_.end("Sent " + what);
  }

  wire::PullState ask_for_image(Seconds patience) {
    return connection_.with_link([&](AgentLink& link) {
      heed_extension(session_, link);
      return link.ask<wire::PullState>(wire::Pull{image_.image, session_.provider().is_rented(), patience});
    });
  }

  void wait_for_image() {
    events_.begin("pull", "Pulling " + image_.image);
    wire::PullState state;
    while (!(state = ask_for_image(250ms)).done) {
      if (state.steps > 0) events_.progress(state.steps_done, state.steps, "steps");
    }
    if (state.has_docker) return events_.end(fmt::format("Image {} is ready", image_.image));
    if (!session_.job().image.empty()) {
      throw Error(fmt::format("the image {} needs Docker, which {} lacks", image_.image, session_.job().on),
                  "Install Docker there, or run without a container: --image none.");
    }
    events_.warn("The machine has neither Docker nor sudo, so the job runs without a container");
    image_ = {};
  }

  void start(const wire::Start& order) {
    session_.provider().protect_results();
    session_.checkpoint()();
    session_.update([&](RunRecord& run) {
      run.image = order.image;
      run.life = after(run.life, {kStartSent});
    });
    try {
      connection_.with_link([&](AgentLink& link) {
        if (session_.stage() == Stage::kStarting && !session_.machine().instance.restarted)
          link.ask<wire::Report>(order);
      });
    } catch (const AgentError&) {
      confirm_start(session_, connection_);
      if (session_.stage() == Stage::kPreparing) throw;
    }
    confirm_start(session_, connection_);
  }

  Session& session_;
  Connection& connection_;
  EventLog& events_;
  ImageChoice image_;
};

Fact out_of_time(Session& session) {
  const Budget budget =
      plan_budget(session.job(), session.machine().plan.worst_hourly_usd(), session.run().upload_bytes);
  if (budget.start_by == budget.stop_by) {
    return {kAborted, Outcome::kLimit, {"--max-cost was reached before the job could start", "Raise it."}};
  }
  return {kAborted,
          Outcome::kFailed,
          {fmt::format("the job had not started {} after the launch", format_duration(budget.start_by)),
           "If the upload or the pull is just slow, allow more with --boot-timeout."}};
}

}  // namespace

void start_run(Session& session, Connection& connection, const std::optional<Payload>& payload) try {
  if (session.machine().instance.restarted || !path_exists(session.files().snapshot())) {
    throw Error("the machine powered off before the job had started", "Launch it again.");
  }
  Startup(session, connection).run(payload ? *payload : resolve_payload(session.job(), current_environment()));
} catch (const Cancelled&) {
  session.record({kAborted, Outcome::kCancelled});
} catch (const OutOfTime&) {
  session.record(out_of_time(session));
} catch (const WrongAccount&) {
  throw;
} catch (const std::exception& failure) {
  if (session.stage() != Stage::kPreparing) throw;
  const Error error = as_error(failure);
  session.record({kAborted, Outcome::kFailed, {error.what(), error.cure()}});
}

void confirm_start(Session& session, Connection& connection) {
  if (session.stage() != Stage::kStarting) return;
  const wire::Report report = connection.greet();
  if (report.job.phase == wire::Phase::kWaiting) return session.record({kStartMissed});
  remove_tree(session.files().snapshot());
  const bool failed = report.job.ending == wire::Ending::kCouldNotRun;
  if (!failed) {
    const std::string limit = is_finite(report.time_left) && report.job.phase == wire::Phase::kRunning
                                  ? fmt::format(" (to be stopped at {})", to_local_time(now() + report.time_left))
                                  : "";
    session.events().begin("run", fmt::format("Running {}{}", printable(describe_command(session.job())), limit));
  }
  const Fact started{.kind = kJobStarted, .at = now() - (report.clock - report.job.started_at)};
  session.update([&](RunRecord& run) {
    run.start_failed = failed;
    run.life = after(run.life, started);
  });
}

}  // namespace rrun
