#include "relay/answering.hpp"

#include <fcntl.h>

#include "base/files.hpp"
#include "base/hash.hpp"
#include "base/units.hpp"
#include "ledger/record_codec.hpp"
#include "relay/messages.hpp"
#include "relay/parcel.hpp"
#include "transfer/copy_results.hpp"

namespace rrun::relay {
namespace {

constexpr std::uint64_t kMostLogsPerAnswer = 8 * kMiB;

// The records are read before the logs, so a job that has ended comes with all of its output.
RunNews news_of(Ledger& ledger, const Records& records, const Held* held, std::uint64_t& room) {
  const std::string encoded = encode_dossier({{records}});
  RunNews news{records.run.id, content_hash(encoded)};
  const RunFiles files = ledger.home().run(news.id);
  news.is_cancelled = path_exists(files.cancel_request());
  bool is_whole = held != nullptr;
  for (const fs::path& log : is_whole ? copied_logs(files) : std::vector<fs::path>()) {
    const std::uint64_t size = size_or_zero(log);
    const std::uint64_t known = held->sizes.contains(log.filename()) ? held->sizes.at(log.filename()) : 0;
    if (log == files.packages() && size != known) news.logs[log.filename()] = read_if_any(log, kMiB);
    if (log == files.packages() || size <= known) continue;
    const std::uint64_t length = std::min(size - known, room);
    news.logs[log.filename()] = read_at(open_file(log, O_RDONLY).get(), known, length);
    room -= length;
    is_whole = is_whole && known + length == size;
  }
  if (held == nullptr || news.digest != held->digest) {
    news.records = encoded;
    if (!is_whole) news.digest.clear();
  }
  return news;
}

Offer offer_of(Ledger& ledger, const RunRecord& run) {
  Offer offer{run.id, fs::path(run.job.results).lexically_relative(Parcel::around(ledger.home()).root)};
  const RunFiles files = ledger.home().run(run.id);
  if (path_exists(files.receipt())) offer.results = pack_manifest(open_results(run, files).held().entries);
  if (const fs::path aside = aside_folder(run.job.results, run.id); path_exists(aside))
    offer.aside =
        pack_manifest(scan_tree(aside, [](const Entry& entry) { return !name_of(entry.path).starts_with(".rrun-"); }));
  return offer;
}

void take_orders(const Parcel& parcel, const Question& question, News& news) {
  for (const auto& [key, order] : question.orders) {
    if (const auto answered = try_read_file(parcel.answers() / key, kMiB)) {
      news.answers[key] = decode_answer(*answered);
    } else if (!path_exists(parcel.orders() / key)) {
      make_private_folder(parcel.orders());
      write_file_atomically(parcel.orders() / key, order);
    }
  }
}

}  // namespace

// Answers, then members, then runs: each may speak of what comes after it.
std::string answer(Ledger& ledger, std::string_view question_bytes) {
  const Question question = decode_question(question_bytes);
  News news{question.cursor};
  for (const std::string& id : question.wanted_offers) news.offers.push_back(offer_of(ledger, ledger.run(id)));
  if (!news.offers.empty()) return encode(news);

  request_cancel(ledger.home(), question.cancelled);
  take_orders(Parcel::around(ledger.home()), question, news);
  for (const Member& member : ledger.changed_members(question.root_id, news.cursor.members))
    news.members.push_back(encode_record(member));
  Words ids = ledger.ids_from(question.cursor.runs);
  news.cursor.runs += ids.size();
  for (const auto& [id, held] : question.held) {
    if (!has(ids, id) && ledger.has_run(id)) ids.push_back(id);
  }
  std::uint64_t room = kMostLogsPerAnswer;
  for (const std::string& id : ids) {
    const Records records = ledger.records(id);
    if (!records.run.is_launched_here()) continue;  // an earlier run, which came with the parcel
    const auto held = question.held.find(id);
    news.runs.push_back(news_of(ledger, records, held == question.held.end() ? nullptr : &held->second, room));
  }
  return encode(news);
}

}  // namespace rrun::relay
