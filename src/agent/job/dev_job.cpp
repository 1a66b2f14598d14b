#include "agent/job/dev_job.hpp"

#include <unistd.h>

#include "agent/keep/sampler.hpp"
#include "agent/os/processes.hpp"
#include "agent/os/sockets.hpp"
#include "base/files.hpp"
#include "base/process.hpp"
#include "base/units.hpp"
#include "wire/names.hpp"

namespace rrun::agent {
namespace {

constexpr const char* kStartJupyter =
    R"(exec jupyter-lab --no-browser --allow-root --ip=127.0.0.1 --port="$RRUN_JUPYTER_PORT" --ServerApp.port_retries=0)";

constexpr Seconds kInterval = 1s;
constexpr double kBusyShareOfACore = 0.25;

// Counters of the job's processes, which move when they work.
struct Effort {
  double seconds_on_cpu = 0;
  std::string terminal_traffic;
};

Effort measure_effort() {
  enum Field : std::size_t { kTerminal = 4, kUserTime = 11, kChildrensSystemTime = 14 };
  Effort effort;
  for (const pid_t pid : processes_with_variable("RRUN_JOB=" + environment_value("RRUN_JOB").value_or(""))) {
    const Words fields = status_fields(pid);
    if (fields.size() <= kChildrensSystemTime) continue;
    for (std::size_t field = kUserTime; field <= kChildrensSystemTime; ++field)
      effort.seconds_on_cpu += parse_number(fields[field]).value_or(0) / static_cast<double>(::sysconf(_SC_CLK_TCK));
    if (fields[kTerminal] != "0") effort.terminal_traffic += read_if_any(fmt::format("/proc/{}/io", pid), kKiB);
  }
  return effort;
}

}  // namespace

int run_dev_job(const RunFolder& folder) {
  const std::string url = fmt::format("http://127.0.0.1:{}/api/kernels?no_track_activity=1",
                                      environment_value(jupyter::kPortVariable).value_or(""));
  const std::string header = "Authorization: token " + environment_value(jupyter::kTokenVariable).value_or("");
  const fs::path request = fs::path(environment_value("RRUN_SCRATCH").value_or("/")) / jupyter::kRequestFile;
  bool has_answered = !environment_value(jupyter::kAtOnceVariable);
  std::optional<Process> server;
  Effort before;
  std::string kernels_before;
  for (;; pause(kInterval)) {
    if (server && server->wait_for(0s)) {
      if (!has_answered) return std::max(server->wait_for(0s).value_or(1), 1);
      server.reset();
    }
    if (const bool is_asked_for = ::unlink(request.c_str()) == 0; !server && (is_asked_for || !has_answered)) {
      server.emplace(Command{{"/bin/sh", "-c", std::string(jupyter::kInstall) + kStartJupyter}},
                     ChildSetup{.output = STDERR_FILENO, .errors = STDERR_FILENO});
    }
    const auto kernels = server ? ask_over_http("GET", url, header) : std::nullopt;
    has_answered = has_answered || kernels;
    const Effort effort = measure_effort();
    const bool kernel_works =
        // A server that is too busy to answer is taken to be as it was.
        contains(kernels.value_or(server ? kernels_before : ""), "\"busy\"") || (kernels && *kernels != kernels_before);
    if (kernels) kernels_before = *kernels;
    if (!has_answered || kernel_works || effort.terminal_traffic != before.terminal_traffic ||
        effort.seconds_on_cpu > before.seconds_on_cpu + kBusyShareOfACore * kInterval.count()) {
      note_activity(folder);
    }
    before = effort;
  }
}

}  // namespace rrun::agent
