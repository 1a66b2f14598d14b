#include "agent/slurm/publisher.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "base/files.hpp"
#include "base/system.hpp"

namespace rrun::agent::slurm {
namespace {

// So that a job which writes without pause does not keep the node from all else.
constexpr std::uint64_t kMostAtOnce = 64 * kMiB;

}  // namespace

Publisher::Publisher(RunFolder local, JobFolder shared) : local_(std::move(local)), shared_(std::move(shared)) {
  const auto stream = [this](fs::path (RunFolder::*file)() const) {
    return Stream{(local_.*file)(), (shared_.*file)(), size_of(open_file((shared_.*file)(), O_RDONLY).get())};
  };
  stdout_ = stream(&RunFolder::stdout_spool);
  stderr_ = stream(&RunFolder::stderr_spool);
  marks_ = stream(&RunFolder::marks);
  marks_.before -= marks_.before % sizeof(wire::OrderMark);
  samples_ = stream(&RunFolder::samples);
  metrics_ = stream(&RunFolder::metrics);
  warnings_ = stream(&RunFolder::warnings);
  // So that the last try's stderr comes before this one's stdout.
  if (stderr_.before > 0) write_in_place(marks_.local, wire::bytes_of({wire::OrderMark()}));
}

bool Publisher::has_news() const {
  return size_or_zero(stdout_.local) > stdout_.sent || size_or_zero(stderr_.local) > stderr_.sent ||
         size_or_zero(warnings_.local) > warnings_.sent || size_or_zero(metrics_.local) > metrics_.sent;
}

void Publisher::send(Stream& stream, std::uint64_t up_to) const {
  up_to = std::min(up_to, stream.sent + kMostAtOnce);
  if (up_to <= stream.sent) return;
  const Fd from = open_file(stream.local, O_RDWR);
  const Fd to = open_file(stream.shared, O_WRONLY);
  ::lseek(to.get(), static_cast<off_t>(stream.before + stream.sent), SEEK_SET);
  for (std::uint64_t at = stream.sent; at < up_to; at += kMiB) {
    std::string bytes = read_at(from.get(), at, std::min(kMiB, up_to - at));
    if (&stream == &marks_) {
      wire::OrderMarks marks = wire::marks_in(bytes);
      for (wire::OrderMark& mark : marks) mark = {stdout_.before + mark.stdout_size, stderr_.before + mark.stderr_size};
      bytes = wire::bytes_of(marks);
    }
    write_all(to.get(), bytes, stream.shared.native());
  }
  flush_file(to.get(), stream.shared.native());  // only now does NFS tell of a quota, or show other hosts the bytes
  stream.sent = up_to;
  // The node's own disk may be its memory.
  ::fallocate(from.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, static_cast<off_t>(up_to / kMiB * kMiB));
}

void Publisher::send_if_changed(const fs::path& local, const fs::path& shared) {
  if (!path_exists(local) || versions_[local] == modified_at(local)) return;
  const Instant version = modified_at(local);
  write_file_atomically(shared, read_file(local, kGiB));
  versions_[local] = version;
}

void Publisher::publish(Progress& progress) {
  // The keeper writes the marks before the output, so these cover it.
  const std::uint64_t stderr_size = size_or_zero(stderr_.local);
  const std::uint64_t stdout_size = size_or_zero(stdout_.local);
  send(marks_, size_or_zero(marks_.local) / sizeof(wire::OrderMark) * sizeof(wire::OrderMark));
  progress.marks_size = marks_.before + marks_.sent;
  send(stdout_, stdout_size);
  progress.stdout_size = stdout_.before + stdout_.sent;
  send(stderr_, stderr_size);
  progress.stderr_size = stderr_.before + stderr_.sent;
  for (const auto file : {&RunFolder::environments, &RunFolder::baseline, &RunFolder::packages})
    send_if_changed((local_.*file)(), (shared_.*file)());
  send(warnings_, size_or_zero(warnings_.local));
  send(samples_, size_or_zero(samples_.local));
  progress.samples_size = samples_.before + samples_.sent;
  send(metrics_, size_or_zero(metrics_.local));
  progress.metrics_size = metrics_.before + metrics_.sent;
}

}  // namespace rrun::agent::slurm
