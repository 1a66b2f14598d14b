#include "relay/messages.hpp"

#include "base/codec.hpp"
#include "ledger/record_codec.hpp"

namespace rrun::relay {

void name_keys(Order& it, Keys& key) {
  key("kind", it.kind);
  key("run_id", it.run_id);
  key("max_time", it.extension.max_time);
  key("max_cost", it.extension.max_cost);
  key("disk", it.extension.disk);
  key("for_controller", it.extension.for_controller);
}

void name_keys(Cursor& it, Keys& key) {
  key("runs", it.runs);
  key("members", it.members);
}

void name_keys(Held& it, Keys& key) {
  key("digest", it.digest);
  key("sizes", it.sizes);
}

void name_keys(Question& it, Keys& key) {
  key("root_id", it.root_id);
  key("cursor", it.cursor);
  key("held", it.held);
  key("cancelled", it.cancelled);
  key("orders", it.orders);
  key("wanted_offers", it.wanted_offers);
}

void name_keys(RunNews& it, Keys& key) {
  key("id", it.id);
  key("digest", it.digest);
  key("records", it.records);
  key("logs", it.logs);
  key("is_cancelled", it.is_cancelled);
}

void name_keys(Offer& it, Keys& key) {
  key("id", it.id);
  key("folder", it.folder);
  key("results", it.results);
  key("aside", it.aside);
}

void name_keys(News& it, Keys& key) {
  key("cursor", it.cursor);
  key("runs", it.runs);
  key("members", it.members);
  key("answers", it.answers);
  key("offers", it.offers);
}

std::vector<fs::path> copied_logs(const RunFiles& files) {
  return {files.diff(),    files.marks(), files.stdout_log(), files.stderr_log(), files.samples(),
          files.metrics(), files.code(),  files.packages(),   files.events()};
}

std::string encode(const Order& order) { return to_cbor(order); }
std::string encode(const Problem& answer) { return to_cbor(answer); }
std::string encode(const News& news) { return to_cbor(news); }
Order decode_order(std::string_view bytes) { return from_cbor<Order>(bytes); }
Problem decode_answer(std::string_view bytes) { return from_cbor<Problem>(bytes); }
Question decode_question(std::string_view bytes) { return from_cbor<Question>(bytes); }

News ask(AgentLink& link, const Question& question) {
  link.send(wire::Relay{to_cbor(question)});
  std::string bytes;
  for (wire::Shown part; !part.status; bytes += part.bytes) part = link.receive_a<wire::Shown>();
  return from_cbor<News>(bytes);
}

}  // namespace rrun::relay
