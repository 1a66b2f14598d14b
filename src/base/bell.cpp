#include "base/bell.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cmath>
#include <memory>
#include <mutex>
#include <set>

#include "base/runtime.hpp"

namespace rrun {
namespace {

constexpr std::string_view kPrefix = ".bell-";
constexpr std::string_view kHearsOutput = "-all";

// They are links to one pipe, so that a sweep needs one descriptor however many runs it follows.
struct OwnBells {
  std::mutex mutex;
  Fd pipe;
  std::set<fs::path> paths;
  int made = 0;
  int deaf = 0;
};

OwnBells& own_bells() {
  static OwnBells bells;
  return bells;
}

// Under another name until it is open, since a pipe that nobody reads passes for that of a dead process.
Fd hang_first(const fs::path& path) {
  const fs::path staged = path.parent_path() / ("." + path.filename().native());
  if (!runtime->make_named_pipe(staged.c_str())) return {};
  Fd pipe = try_open_file(staged, O_RDWR | O_NONBLOCK);
  if (pipe && ::rename(staged.c_str(), path.c_str()) == 0) return pipe;
  ::unlink(staged.c_str());
  return {};
}

}  // namespace

void ring_bells(const fs::path& folder, News news) {
  const std::unique_ptr<DIR, int (*)(DIR*)> stream(::opendir(folder.c_str()), ::closedir);
  while (const dirent* item = stream ? ::readdir(stream.get()) : nullptr) {
    const std::string_view name = static_cast<const char*>(item->d_name);
    if (!name.starts_with(kPrefix) || (news == News::kOutput && !name.ends_with(kHearsOutput))) continue;
    const Fd pipe = try_open_file(folder / name, O_WRONLY | O_NONBLOCK | O_NOFOLLOW);
    if (!pipe && errno == ENXIO) ::unlink((folder / name).c_str());
    [[maybe_unused]] const auto written = ::write(pipe.get(), "", 1);
  }
}

Bell::Bell(const fs::path& folder, News wanted) {
  OwnBells& own = own_bells();
  const std::scoped_lock lock(own.mutex);
  const fs::path path =
      folder / fmt::format("{}{}-{}{}", kPrefix, ::getpid(), ++own.made, wanted == News::kOutput ? kHearsOutput : "");
  if (own.paths.empty()) own.pipe = hang_first(path);
  const auto links = [&](const fs::path& other) { return ::link(other.c_str(), path.c_str()) == 0; };
  if (own.paths.empty() ? !own.pipe : std::ranges::none_of(own.paths, links)) {
    ++own.deaf;
    return;
  }
  own.paths.insert(path_ = path);
}

Bell::~Bell() {
  OwnBells& own = own_bells();
  const std::scoped_lock lock(own.mutex);
  if (is_deaf()) --own.deaf;
  if (own.paths.erase(path_) > 0) ::unlink(path_.c_str());
  if (own.paths.empty()) own.pipe.close();
}

int Bell::descriptor() {
  OwnBells& own = own_bells();
  const std::scoped_lock lock(own.mutex);
  return own.deaf > 0 ? -1 : own.pipe.get();
}

bool Bell::has_rung() {
  std::array<char, 4096> rings;  // NOLINT(*-member-init): filled by read
  const int pipe = descriptor();
  return pipe >= 0 && ::read(pipe, rings.data(), rings.size()) > 0;
}

Seconds Vigil::patience() const {
  const Seconds quiet = now() - last_news_at_;
  return std::min(longest_, Bell::descriptor() >= 0 ? std::max<Seconds>(2 * quiet, 50ms)
                                                    : std::clamp<Seconds>(quiet / 50, 5ms, 250ms));
}

void Vigil::rest(const CancelCheck& cancel_check) {
  if (Bell::descriptor() < 0) return pause(patience(), cancel_check);
  for (const Instant end = now() + patience(); now() < end;) {
    const Seconds slice = std::min(end - now(), cancel_check ? kCancelCheckInterval : longest_);
    const bool has_rung = wait_until_ready(Bell::descriptor(), POLLIN, slice) && Bell::has_rung();
    if (cancel_check) cancel_check();
    if (has_rung) return note_news();
  }
}

bool Vigil::rest_unless_readable(int input, Seconds at_most) {
  std::array<pollfd, 2> sources = {{{input, POLLIN, 0}, {Bell::descriptor(), POLLIN, 0}}};
  const Seconds span = std::clamp<Seconds>(at_most, 0s, patience());
  ::poll(sources.data(), sources.size(), static_cast<int>(std::ceil(span / 1ms)));
  if (sources[1].revents != 0 && Bell::has_rung()) note_news();
  return sources[0].revents != 0;
}

}  // namespace rrun
