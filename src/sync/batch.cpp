#include "sync/batch.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "base/parallel.hpp"
#include "base/system.hpp"
#include "base/text.hpp"

namespace rrun {

namespace {

constexpr std::uint64_t kPage = 4 * kKiB;
constexpr std::uint64_t kLeastHole = 32 * kKiB;
constexpr std::uint64_t kMostReusedAtOnce = 64 * kMiB;  // which the receiver copies before it hears anything else

// Where the hole at `offset` ends. That is `offset` itself if there is none, or the file system cannot tell.
std::uint64_t end_of_hole(int file, std::uint64_t offset, std::uint64_t end) {
  const off_t data = ::lseek(file, static_cast<off_t>(offset), SEEK_DATA);
  return data >= 0 ? std::min(static_cast<std::uint64_t>(data), end) : errno == ENXIO ? end : offset;
}

// The first long run of whole pages of zeros in bytes that lie at `offset` of their file, as its start and length.
std::pair<std::size_t, std::size_t> find_zeros(std::string_view bytes, std::uint64_t offset) {
  static constexpr std::array<char, kPage> kZeros{};
  for (std::size_t start = (kPage - offset % kPage) % kPage; start + kLeastHole <= bytes.size();) {
    std::size_t end = start;
    while (bytes.substr(end).starts_with({kZeros.data(), kPage})) end += kPage;
    if (end - start >= kLeastHole) return {start, end - start};
    start = end + kPage;
  }
  return {bytes.size(), 0};
}

}  // namespace

std::uint64_t Batch::span() const {
  std::uint64_t total = 0;
  for (const Piece& piece : pieces) total += piece.length + piece.skipped;
  return total;
}

void Batcher::add_bytes(const Entry& entry, std::uint64_t offset, std::string bytes) {
  std::string_view rest = bytes;
  do {
    const auto [length, zeros] = find_zeros(rest, offset);
    batch_.pieces.push_back({entry, offset, length, zeros});
    if (batch_.bytes.empty() && length == bytes.size()) return batch_.bytes.swap(bytes);
    batch_.bytes += rest.substr(0, length);
    rest.remove_prefix(length + zeros);
    offset += length + zeros;
  } while (!rest.empty());
}

bool Batcher::add_stretch(const Entry& entry, std::uint64_t offset, std::uint64_t end, const Reader& read, int file) {
  do {
    if (const std::uint64_t hole =
            file >= 0 && end > offset + kBatchBytes ? end_of_hole(file, offset, end) - offset : 0;
        hole >= kLeastHole) {
      if (!add_skipped({entry, std::exchange(offset, offset + hole), 0, hole}, read)) return false;
      continue;
    }
    const std::uint64_t length = std::min(end - offset, kBatchBytes - batch_.bytes.size());
    std::optional<std::string> bytes = entry.is_file() ? read(offset, length) : std::string();
    if (!bytes || bytes->size() != length) return false;
    add_bytes(entry, std::exchange(offset, offset + length), std::move(*bytes));
    if (batch_.bytes.size() == kBatchBytes || batch_.pieces.size() >= kBatchPieces) flush();
  } while (offset < end);
  return true;
}

bool Batcher::add_skipped(Piece piece, const Reader& read) {
  if (!read(piece.offset, 0)) return false;
  for (const std::uint64_t end = piece.end(); piece.offset < end; piece.offset += piece.skipped) {
    piece.skipped = std::min(end - piece.offset, piece.older_offset ? kMostReusedAtOnce : end);
    batch_.pieces.push_back(piece);
    if (piece.older_offset) *piece.older_offset += piece.skipped;
    if (batch_.pieces.size() >= kBatchPieces || (piece.older_offset && batch_.span() >= kMostReusedAtOnce)) flush();
  }
  return true;
}

void Batcher::flush() {
  if (!batch_.pieces.empty()) send_(std::exchange(batch_, {}));
}

Batcher::Reader read_from(int file, std::uint64_t start) {
  return [=](std::uint64_t offset, std::uint64_t length) { return read_at(file, start + offset, length); };
}

Batcher::Reader read_unchanged(int file, const Entry& entry) {
  return [file, &entry](std::uint64_t offset, std::uint64_t length) -> std::optional<std::string> {
    if (file < 0) return std::nullopt;
    const auto is_unchanged = [&] {
      struct stat status {};
      return ::fstat(file, &status) == 0 && entry_from_status(entry.path, status) == entry;
    };
    try {
      std::string bytes = read_at(file, offset, length);
      return is_unchanged() ? std::optional(std::move(bytes)) : std::nullopt;
    } catch (const Error&) {
      if (is_unchanged()) throw;
      return std::nullopt;  // a folder has taken its place
    }
  };
}

void for_each_piece(const Batch& batch, const std::function<void(const Piece&, std::string_view)>& take) {
  std::string_view bytes = batch.bytes;
  for (const Piece& piece : batch.pieces) {
    if (piece.length > bytes.size() || piece.offset > piece.entry.size ||
        piece.length > piece.entry.size - piece.offset ||
        piece.skipped > piece.entry.size - piece.offset - piece.length) {
      throw Error(fmt::format("a part of {} arrived damaged", in_quotes(piece.entry.path)));
    }
    take(piece, bytes.substr(0, piece.length));
    bytes.remove_prefix(piece.length);
  }
}

void write_piece(int file, const Piece& piece, std::string_view bytes, std::string_view name, int older) {
  write_all(file, bytes, name);
  if (piece.skipped > 0 && !piece.older_offset &&
      (::ftruncate(file, static_cast<off_t>(piece.end())) != 0 || ::lseek(file, 0, SEEK_END) < 0))
    throw_errno("write", name);
  for (std::uint64_t done = 0; piece.older_offset && done < piece.skipped;) {
    const std::string block = read_at(older, *piece.older_offset + done, std::min(256 * kKiB, piece.skipped - done));
    if (block.empty()) throw Error(fmt::format("the older version of {} is cut short", in_quotes(piece.entry.path)));
    write_all(file, block, name);
    done += block.size();
  }
  if (piece.older_offset && piece.skipped > 0) forget_pages(older, *piece.older_offset, piece.skipped);
}

bool copy_content(const Entry& entry, const Batcher::Reader& read, int original, int copy, std::string_view name,
                  const CancelCheck& cancel_check) {
  Batcher batcher([&](const Batch& batch) {
    if (cancel_check) cancel_check();
    for_each_piece(batch, [&](const Piece& piece, std::string_view bytes) { write_piece(copy, piece, bytes, name); });
  });
  const bool is_whole = batcher.add(entry, 0, read, original);
  batcher.flush();
  return is_whole;
}

void unpack(const Batch& batch, Tree& tree, const std::function<Fd(const std::string&)>& older_version) {
  const auto write_file = [&](const Piece& piece, std::string_view bytes, Tree::OpenFolder& last_folder) {
    const Entry& entry = piece.entry;
    const Fd file = tree.open_for_writing(entry.path, piece.offset, last_folder);
    const Fd older = piece.older_offset && older_version ? older_version(entry.path) : Fd();
    write_piece(file.get(), piece, bytes, tree.root().native() + "/" + entry.path, older.get());
    if (piece.is_last()) apply_attributes(file.get(), entry);
  };
  // Making a file takes longer than filling it, so whole ones are made side by side.
  std::vector<std::pair<const Piece*, std::string_view>> whole;
  const auto write_whole_files = [&] {
    in_parallel(whole.size(), 16, [&](std::size_t at, std::size_t end) {
      for (Tree::OpenFolder last_folder; at < end; ++at) write_file(*whole[at].first, whole[at].second, last_folder);
    });
    whole.clear();
  };
  for_each_piece(batch, [&](const Piece& piece, std::string_view bytes) {
    const Entry& entry = piece.entry;
    if (entry.is_folder()) {
      if ((entry.mode & S_IRWXU) != S_IRWXU) write_whole_files();  // which would open it up again
      tree.make_folder(entry.path);
      tree.set_folder_mode(entry);
    } else if (!entry.is_file()) {
      tree.make_link(entry);
    } else if (piece.offset == 0 && piece.is_last()) {
      whole.emplace_back(&piece, bytes);
    } else {
      Tree::OpenFolder none;
      write_file(piece, bytes, none);
    }
  });
  write_whole_files();
}

}  // namespace rrun
