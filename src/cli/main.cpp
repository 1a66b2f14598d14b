#include <csignal>

#include "base/signals.hpp"
#include "base/system.hpp"
#include "cli/command_table.hpp"
#include "cli/context/context.hpp"
#include "control/supervisor_process.hpp"
#include "series/series_supervisor.hpp"
#include "target/built_in/built_in.hpp"

namespace rrun::cli {
namespace {

constexpr int kExitBrokenPipe = 128 + SIGPIPE;

int run_command(Context& context, const Words& words) {
  use_backends(built_in_backends());
  if (!words.empty() && words.front() == kSuperviseCommand)
    return supervisor_main({words.begin() + 1, words.end()}, supervise_any);
  count_signals({SIGINT, SIGTERM});
  const std::optional<Invocation> invocation = parse_command_line(words);
  if (!invocation) return 0;
  context.begin(*invocation);
  return invocation->command->run(context);
}

int run_and_report(const Words& words) {
  Context context;
  int status = kExitFailure;
  try {
    status = run_command(context, words);
  } catch (const Cancelled&) {
    return kExitCancelled;
  } catch (const ReaderGone&) {
    return kExitBrokenPipe;
  } catch (const std::exception& failure) {
    context.report(as_error(failure));
  }
  context.remind_of_parked_machines();
  return status;
}

}  // namespace
}  // namespace rrun::cli

int main(int argc, char** argv) try {
  rrun::prepare_standard_streams();
  rrun::keep_freed_memory();
  return rrun::cli::run_and_report({argv + 1, argv + argc});
} catch (...) {
  return rrun::kExitFailure;  // not even the error could be printed
}
