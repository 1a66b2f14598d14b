#include "agent/board.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "agent/deadlines.hpp"
#include "agent/guard.hpp"
#include "base/units.hpp"
#include "wire/messages_codec.hpp"

namespace rrun::agent {

RRUN_FIELDS(RunState, terms, terms_at, client_seen_at, cancel_requested, uploader, attempt, role, scratch,
            has_spot_notice, idle_until, image, job)

namespace {

// The block holds the length of the CBOR in four digits, the CBOR, and padding.
constexpr std::size_t kBlockSize = 4096;
constexpr std::size_t kLengthWidth = 4;

Fd open_locked(const fs::path& path, int lock) {
  Fd file = open_file(path, O_RDWR | O_CREAT);
  if (::flock(file.get(), lock) != 0) throw_errno("lock", path.native());
  return file;
}

RunState load(const Fd& file) {
  const std::string block = read_at(file.get(), 0, kBlockSize);
  const auto length = parse_number(block.substr(0, kLengthWidth));
  return length ? from_cbor<RunState>(block.substr(kLengthWidth, static_cast<std::size_t>(*length))) : RunState{};
}

}  // namespace

RunState Board::read() const { return load(open_locked(path_, LOCK_SH)); }

RunState Board::update(const std::function<void(RunState&)>& change) {
  const Fd file = open_locked(path_, LOCK_EX);
  RunState state = load(file);
  const wire::Phase phase_before = state.job.phase;
  change(state);
  const std::string cbor = to_cbor(state);
  std::string block = fmt::format("{:0{}}{}", cbor.size(), kLengthWidth, cbor);
  if (block.size() > kBlockSize) throw Error("the run's state does not fit its file");
  block.resize(kBlockSize, ' ');
  if (state.terms.guarded) move_guard_to(power_off_time(state, now()));
  write_all(file.get(), block, path_.native());
  if (state.job.phase != phase_before) ::fsync(file.get());
  return state;
}

}  // namespace rrun::agent
