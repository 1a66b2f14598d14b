#include "supervise/steps/relaying.hpp"

#include "base/hash.hpp"
#include "base/runtime.hpp"
#include "base/units.hpp"

namespace rrun {
namespace {

constexpr std::size_t kMostRunsPerPass = 20;

}  // namespace

std::string Relay::key_of(const char* kind, int number) const {
  return fmt::format("{}-{}-{:06}", kind, content_hash(session_.name_as_collector()), number);
}

void Relay::add_orders(relay::Question& question) {
  const Requests& requests = session_.run().requests;
  if (requests.order.is_pending())
    question.orders[key_of("order", requests.order.answered)] =
        requests.orders.at(static_cast<std::size_t>(requests.order.answered));
  if (requests.fetch.is_pending() && !fetch_)
    question.orders[key_of("fetch", requests.fetch.asked)] = relay::encode(relay::Order{.run_id = question.root_id});
}

void Relay::take_answers(const relay::News& news) {
  const int fetch = session_.run().requests.fetch.asked;
  if (const auto answer = news.answers.find(key_of("fetch", fetch)); answer != news.answers.end()) {
    fetch_ = {fetch, answer->second};
    for (const std::string& id : copies_.lacking()) fetch_->passes_due[id] = pass_.valid() ? 2 : 1;
  }
  const int order = session_.run().requests.order.answered;
  if (const auto answer = news.answers.find(key_of("order", order)); answer != news.answers.end())
    session_.update([&](RunRecord& run) {
      run.requests.order = {run.requests.order.asked, order + 1, answer->second};
    });
}

void Relay::exchange() {
  do {
    session_.refresh();
    relay::Question question = copies_.question();
    add_orders(question);
    const relay::News news = connection_.with_link([&](AgentLink& link) { return relay::ask(link, question); });
    copies_.take(news);
    take_answers(news);
  } while (copies_.is_behind());
}

std::vector<RunRecord> Relay::next_to_receive() {
  Words ids = copies_.lacking();
  ids.resize(std::min(ids.size(), kMostRunsPerPass));
  return each_of(ids, [this](const std::string& id) { return session_.ledger().run(id); });
}

relay::Received Relay::receive(std::unique_ptr<Transport> transport, const RunRecord& root,
                               const std::vector<RunRecord>& copies) try {
  if (!link_) {
    link_.emplace(*transport, [this] {
      if (abandoned_) throw Cancelled();
    });
    link_->ask<wire::Report>(wire::Hello{root.controller.id});
  }
  return relay::receive_results(*link_, session_.ledger().home(), root, copies);
} catch (...) {
  link_.reset();
  throw;
}

void Relay::take_received(const relay::Received& received) {
  for (const std::string& warning : received.warnings) session_.events().warn(warning);
  for (const auto& [id, version] : received.versions) {
    copies_.note_received(id, version);
    if (fetch_) --fetch_->passes_due[id];
  }
  if (received.bytes > 0) session_.update([&](RunRecord& run) { run.totals.downloaded_bytes += received.bytes; });
}

void Relay::poll_receiving() try {
  if (pass_.valid() && pass_.wait_for(0s) != std::future_status::timeout) take_received(pass_.get());
  if (pass_.valid() || copies_.lacking().empty() || !session_.run().may_collect() || now() < next_pass_at_) return;
  pass_ = std::async(runtime->background(), &Relay::receive, this, session_.machine().transport(Patience::kLong),
                     session_.ledger().run(session_.run().series_id), next_to_receive());
} catch (const wire::LinkLost&) {
  next_pass_at_ = now() + 1s;
} catch (const std::exception& failure) {
  const Error error = as_error(failure);
  next_pass_at_ = now() + 10s;
  if (fetch_) fetch_ = {fetch_->number, {error.what(), error.cure()}};
  if (std::exchange(last_problem_, error.what()) != error.what())
    session_.events().warn(fmt::format("Results could not be copied: {}\n{}", error.what(), error.cure()));
}

void Relay::poll() {
  exchange();
  poll_receiving();
  const auto is_due = [this](const std::string& id) { return fetch_->passes_due[id] > 0; };
  if (!fetch_ || std::ranges::any_of(copies_.lacking(), is_due)) return;
  session_.update([&](RunRecord& run) {
    run.requests.fetch = {run.requests.fetch.asked, fetch_->number, fetch_->problem};
  });
  fetch_.reset();
}

bool Relay::is_only_cleaning_up() {
  Ledger& ledger = session_.ledger();
  const auto is_left_to_us = [&](const std::string& id) {
    const RunRecord run = ledger.run(id);
    return run.controller.life.stage >= Stage::kReleased && traits_of(run.job).is_acquired;
  };
  return session_.run().may_collect() && copies_.lacking().empty() &&
         ledger.run(session_.run().series_id).is_end_notified && traits_of(session_.job()).is_acquired &&
         std::ranges::all_of(copies_.open(), is_left_to_us);
}

std::optional<RunRecord> Relay::run_with_ports() {
  for (const std::string& id : copies_.open()) {
    RunRecord run = session_.ledger().run(id);
    if (run.life.stage == Stage::kRunning && run.node.number == 0 && !run.job.ports.empty()) return run;
  }
  return std::nullopt;
}

void Relay::drain() {
  exchange();
  if (copies_.lacking().empty()) return;
  EventLog& events = session_.events();
  events.begin("collect", "Collecting results");
  const RunRecord root = session_.ledger().run(session_.run().series_id);
  const std::uint64_t bytes_before = session_.run().totals.downloaded_bytes;
  while (!copies_.lacking().empty()) {
    const relay::Received received = connection_.with_link([&](AgentLink& link) {
      connection_.require_turn();
      return relay::receive_results(
          link, session_.ledger().home(), root, next_to_receive(),
          [&](std::uint64_t done, std::uint64_t total) { events.progress(done, total, "bytes"); });
    });
    if (received.versions.empty())
      throw Error("results cannot be read on the controller", "Check that nothing there writes to rrun's folder.");
    take_received(received);
  }
  events.end("Collected " + format_size(session_.run().totals.downloaded_bytes - bytes_before));
}

}  // namespace rrun
