#include "agent/serve/uploads.hpp"

#include "agent/ec2/disks.hpp"
#include "agent/files/source_cache.hpp"
#include "agent/files/workspace.hpp"
#include "agent/serve/input_fetcher.hpp"
#include "sync/manifest.hpp"
#include "wire/channel.hpp"

namespace rrun::agent {
namespace {

Replica input_on(const fs::path& slot) { return {slot / "tree", slot / "uploaded"}; }

}  // namespace

std::optional<Needs> Uploads::take(const wire::Upload& offer) {
  const std::size_t known = offered_.size();
  unpack_manifest(offer.bytes, offered_);
  unpack_inodes(offer.inodes, std::span(offered_).subspan(known));
  if (!offer.last) return std::nullopt;
  may_follow_start_ = offer.name == wire::kEdits;
  const RunState state = state_file_.update([](RunState& changed) { ++changed.uploader; });
  if (state.job.phase != wire::Phase::kWaiting && !may_follow_start_) throw Error("the job has started already");
  uploader_ = state.uploader;
  Needs needs = reconcile(offer, state.terms.may_install);
  untouched_ = std::exchange(needs.untouched, {});
  return needs;
}

Needs Uploads::reconcile(const wire::Upload& offer, bool may_install) {
  if (offer.place == wire::Upload::Place::kWork) {
    replica_.emplace(folder_.tree(), folder_.upload_record());
    source_cache::take(folder_.home(), folder_.place(), offer.cache_key);
    return reconcile_work(folder_, offered_);
  }
  if (offer.place == wire::Upload::Place::kOverlay) {
    if (!is_plain(offer.name, "")) throw Error("an overlay has a plain name");
    return replica_.emplace(overlay_of(folder_, offer.name)).reconcile(offered_);
  }
  const FolderPool pool = input_pool(folder_, data_folder(folder_, may_install), offer.name);
  const fs::path own = pool.take([this](const fs::path& slot) { return input_on(slot).holds(offered_); });
  const Replica& replica = replica_.emplace(input_on(own));
  if (pool.is_shared(own)) return {};
  Needs needs = replica.reconcile(offered_);
  for (const fs::path& neighbour : pool.all()) {
    if (neighbour != own) replica.borrow(input_on(neighbour), offered_, needs);
  }
  return needs;
}

// Under the lock of the run's state, so that a connection which was given up cannot write into its successor's files.
void Uploads::while_uploader(const std::function<void()>& write) {
  state_file_.update([&](const RunState& state) {
    if (!replica_ || state.uploader != uploader_ || (state.job.phase != wire::Phase::kWaiting && !may_follow_start_))
      throw wire::LinkLost("superseded");
    write();
  });
}

void Uploads::take(const Batch& batch) {
  while_uploader([&] {
    Tree tree(replica_->tree());
    if (!may_follow_start_) return unpack(batch, tree, std::bind_front(&Replica::open_older, *replica_));
    // One edit that does not fit must not hold up the others. It is refused once it is found missing.
    for_each_piece(batch, [&](const Piece& piece, std::string_view bytes) {
      try {
        unpack({{piece}, std::string(bytes)}, tree);
      } catch (const Error&) {
        tree.remove(piece.entry.path);
      }
    });
  });
}

wire::Compared Uploads::compare(const wire::Compare& request) {
  if (!request.bytes.empty()) return {pack_chunks(chunks_within(older_chunks_, unpack_chunks(request.bytes)))};
  const Fd older = replica_ ? replica_->open_older(request.path) : Fd();
  if (!older) throw wire::LinkLost("superseded");
  older_chunks_ = cut_into_chunks(read_from(older.get()), size_of(older.get()), request.unit);
  return {pack_chunks(group(older_chunks_))};
}

wire::Sealed Uploads::seal() {
  while_uploader([this] { replica_->seal(std::exchange(offered_, {}), std::exchange(untouched_, {})); });
  return {replica_->tree()};
}

}  // namespace rrun::agent
