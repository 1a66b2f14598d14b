#include "metrics/reader.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <cmath>

#include "base/codec.hpp"
#include "base/hash.hpp"
#include "base/parallel.hpp"
#include "base/units.hpp"
#include "sync/manifest.hpp"

namespace rrun {

void name_keys(FileMark& it, Keys& key) {
  key("size", it.size);
  key("modified_ns", it.modified_ns);
  key("ends", it.ends);
}

namespace {

constexpr std::size_t kMostFilesLookedAt = 1000;
constexpr std::size_t kMostSources = 200;
constexpr std::uint64_t kLongestHead = 64 * kKiB;
constexpr int kOpenPlainFile = O_RDONLY | O_NOFOLLOW | O_NONBLOCK;

// By names alone, since a folder may have a million files, on a disk that others share.
void find_metric_files(const fs::path& folder, const std::string& prefix, MetricFiles& files) {
  Words folders;
  MetricFiles found;
  if (const std::unique_ptr<DIR, int (*)(DIR*)> listing(::opendir(folder.c_str()), ::closedir); listing) {
    while (const dirent* item = ::readdir(listing.get())) {
      const std::string_view name = static_cast<const char*>(item->d_name);
      if (!prefix.empty() && is_one_of(name, {"pyvenv.cfg", "conda-meta"})) return;
      if (name.starts_with('.') || is_one_of(name, {"__pycache__", "node_modules"})) continue;
      std::error_code gone;
      if (item->d_type == DT_DIR ||
          (item->d_type == DT_UNKNOWN && fs::is_directory(fs::symlink_status(folder / name, gone))))
        folders.emplace_back(name);
      else if (promise_of(name) != Promise::kNone)
        found.emplace(prefix + std::string(name), folder / name);
    }
  }
  files.merge(found);
  std::vector<MetricFiles> below(folders.size());
  in_parallel(folders.size(), 8, [&](std::size_t at, std::size_t end) {
    for (; at < end; ++at) find_metric_files(folder / folders[at], prefix + folders[at] + "/", below[at]);
  });
  for (MetricFiles& each : below) files.merge(each);
}

// Tells a file that has grown from one that was written anew.
std::string ends_of(int file, std::uint64_t size) {
  const std::uint64_t length = std::min(size, kKiB);
  return content_hash(read_at(file, 0, length) + read_at(file, size - length, length));
}

std::optional<FileMark> look_at(const fs::path& place) {
  struct stat status {};
  if (::lstat(place.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  const Entry entry = entry_from_status("", status);
  return FileMark{entry.size, entry.modified_ns};
}

// Likely names first, then new files, and then those near the top.
Words worth_a_look(const MetricFiles& files, const FileMarks& marks) {
  auto ranked = each_of(files, [&](const auto& file) {
    const std::string& path = file.first;
    return std::tuple(promise_of(name_of(path)), marks.contains(path), std::ranges::count(path, '/'), path);
  });
  std::ranges::sort(ranked);
  ranked.resize(std::min(ranked.size(), kMostFilesLookedAt));
  return each_of(ranked, [](const auto& each) { return std::get<std::string>(each); });
}

// The step of the checkpoint that a file lies in. Infinite if it lies in none.
double checkpoint_of(const std::string& path) {
  constexpr std::string_view kPrefix = "checkpoint-";
  const std::string_view folder = name_of(parent_of(path));
  const auto step = folder.starts_with(kPrefix) ? parse_number(folder.substr(kPrefix.size())) : std::nullopt;
  return step.value_or(std::numeric_limits<double>::infinity());
}

// The copies in checkpoints are versions of the file beside them.
std::string source_of(const std::string& path) {
  return std::isinf(checkpoint_of(path)) ? path : (fs::path(parent_of(parent_of(path))) / name_of(path)).native();
}

// A file that holds only the latest step makes a curve as it is written again and again.
bool adds_a_step(const MetricSource& known, const MetricSource& fresh) {
  return !fresh.tracks.empty() && std::ranges::all_of(fresh.tracks, [&](const auto& each) {
    const auto before = known.tracks.find(each.first);
    return each.second.count == 1 && each.second.axis != "line" && before != known.tracks.end() &&
           before->second.last.at <= each.second.last.at;
  });
}

}  // namespace

bool may_hold_metrics(std::string_view path) { return promise_of(name_of(path)) != Promise::kNone; }

MetricFiles metric_files_in(const fs::path& folder) {
  MetricFiles files;
  find_metric_files(folder, "", files);
  return files;
}

std::string encode_marks(const MetricFiles& files) {
  FileMarks marks;
  for (const auto& [path, place] : files) marks[path] = look_at(place).value_or(FileMark());
  for (const std::string& path : worth_a_look(files, {})) {
    if (const Fd file = marks[path].size > 0 ? try_open_file(files.at(path), kOpenPlainFile) : Fd())
      marks[path].ends = ends_of(file.get(), marks[path].size);
  }
  return to_cbor(marks);
}

FileMarks decode_marks(std::string_view bytes) { return from_cbor<FileMarks>(bytes); }

MetricReader::MetricReader(FileMarks marks, std::string wanted)
    : marks_(std::move(marks)), wanted_(std::move(wanted)) {}

void MetricReader::choose(const MetricFiles& files) {
  std::map<std::string, File> before = std::exchange(files_, {});
  for (const std::string& path : worth_a_look(files, marks_)) {
    const FileMark mark = marks_.contains(path) ? marks_[path] : FileMark();
    files_[path] = before.contains(path) ? before[path] : File{files.at(path), mark, mark.size};
  }
}

void MetricReader::read(const CancelCheck& cancel_check) {
  has_read_all_ = true;
  Words paths = each_of(files_, [](const auto& file) { return file.first; });
  std::ranges::stable_sort(paths, std::greater(), checkpoint_of);
  for (const std::string& path : paths) {
    const std::string source = source_of(path);
    const bool is_wanted =
        sources_.contains(source) ? checkpoint_of(path) >= checkpoints_[source] : sources_.size() < kMostSources;
    if (is_wanted) read_file(path, files_[path], cancel_check);
  }
}

void MetricReader::read_file(const std::string& path, File& file, const CancelCheck& cancel_check) {
  const std::optional<FileMark> present = look_at(file.place);
  if (!present || (present->size == file.seen.size && present->modified_ns == file.seen.modified_ns)) return;
  const Fd opened = try_open_file(file.place, kOpenPlainFile);
  has_read_all_ = has_read_all_ && opened;
  if (!opened) return;
  const std::optional<FileLayout> layout = layout_of(name_of(path), read_at(opened.get(), 0, kLongestHead));
  if (!layout) {
    file = {file.place, *present};
    if (const auto format = whole_format_of(name_of(path))) replace(path, *format, opened.get());
    return;
  }
  const bool has_grown = present->size > file.seen.size && file.seen.ends == ends_of(opened.get(), file.offset);
  MetricSource& source = sources_[source_of(path)];
  if (!has_grown) file.offset = 0;
  if (!has_grown || source.tracks.empty()) source = {.format = layout->format, .wanted = wanted_};
  checkpoints_[source_of(path)] = checkpoint_of(path);
  while (true) {
    const std::uint64_t left = present->size - file.offset;
    const std::uint64_t length = std::min<std::uint64_t>(left, 2 * kLargestRecord);
    const std::uint64_t taken = read_records(*layout, read_at(opened.get(), file.offset, length), left, source);
    file.offset += taken;
    const bool is_through = length == left || taken == 0;
    file.seen = {is_through ? present->size : file.offset, present->modified_ns, ends_of(opened.get(), file.offset)};
    if (is_through) return;
    if (cancel_check) cancel_check();
  }
}

void MetricReader::read_last_rows() {
  for (auto& [path, file] : files_) {
    const auto source = sources_.find(path);
    if (source == sources_.end() || source->second.format != MetricFormat::kCsv || file.offset >= file.seen.size)
      continue;
    const Fd opened = try_open_file(file.place, kOpenPlainFile);
    const auto layout = opened ? layout_of(name_of(path), read_at(opened.get(), 0, kLongestHead)) : std::nullopt;
    if (!layout) continue;
    const std::string row =
        read_at(opened.get(), file.offset, std::min(file.seen.size - file.offset, kLongestHead)) + "\n";
    read_records(*layout, row, row.size(), source->second);
    file.offset = file.seen.size;
  }
}

void MetricReader::replace(const std::string& path, MetricFormat format, int file) {
  MetricSource fresh{.format = format, .wanted = wanted_};
  const std::string name = source_of(path);
  if (!read_whole_file(file, fresh) && (sources_.contains(name) || fresh.tracks.empty())) return;
  MetricSource& source = sources_[name];
  checkpoints_[name] = checkpoint_of(path);
  if (format != MetricFormat::kObject || !adds_a_step(source, fresh)) {
    source = std::move(fresh);
    return;
  }
  for (const auto& [metric, track] : fresh.tracks) {
    if (!is_same_point(source.tracks[metric].last, track.last)) source.add(metric, track.axis, track.last);
  }
}

Curves read_curves(const MetricFiles& files) {
  MetricReader reader;
  reader.choose(files);
  reader.read();
  reader.read_last_rows();
  return curves_of(reader.sources());
}

}  // namespace rrun
