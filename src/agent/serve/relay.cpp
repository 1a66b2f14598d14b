#include "agent/serve/relay.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include "base/process.hpp"
#include "wire/names.hpp"

namespace rrun::agent {

wire::Shown ask_controller(const RunFolder& folder, const wire::Relay& question, wire::Channel& channel) {
  const Fd input(::memfd_create("question", MFD_CLOEXEC));  // since the disk may be full
  write_all(input.get(), question.bytes, "a question for the controller");
  ::lseek(input.get(), 0, SEEK_SET);
  const Finished answer =
      run_to_end({{"/bin/sh", folder.work() / kControllerScript, "answer"}}, 10min, {}, input.get());
  if (!answer.ok()) throw Error("the controller does not answer: " + last_lines(answer.errors, 3));
  std::string_view rest = answer.output;
  for (; rest.size() > kMiB; rest.remove_prefix(kMiB))
    channel.send(wire::Shown{.bytes = std::string(rest.substr(0, kMiB))});
  return {.bytes = std::string(rest), .status = 0};
}

}  // namespace rrun::agent
