#pragma once

#include <map>
#include <string>
#include <vector>

#include "control/requests.hpp"
#include "transport/agent_link.hpp"

// What a computer asks a controller, and hears back. Each question says all that the answer depends on, so any number
// of computers can ask, at any time. A controller may be of an earlier release, so keys are only ever added.
namespace rrun::relay {

// A command that the controller is to carry out.
struct Order {
  enum class Kind { kFetch, kExtend, kDiscard };  // stored by number
  Kind kind = Kind::kFetch;
  std::string run_id;
  Extension extension;
};

// How far a computer has read the controller's ledger.
struct Cursor {
  std::size_t runs = 0;
  std::int64_t members = 0;
};

// What a computer has of one run.
struct Held {
  std::string digest;
  std::map<std::string, std::uint64_t> sizes;  // of its logs, by name
};

struct Question {
  std::string root_id;
  Cursor cursor;
  std::map<std::string, Held> held;  // by id, of the runs that may yet change
  Words cancelled;
  std::map<std::string, std::string> orders;  // by a key of their own, so that each is carried out once
  Words wanted_offers;
};

struct RunNews {
  std::string id;
  std::string digest;                       // empty unless `logs` brings all that the records speak of
  std::string records;                      // a dossier, unless they are as held
  std::map<std::string, std::string> logs;  // what follows on those that are held
  bool is_cancelled = false;
};

// The results of one run, as packed manifests.
struct Offer {
  std::string id;
  std::string folder;  // in that of the controller's job
  std::string results;
  std::string aside;
};

struct News {
  Cursor cursor;
  std::vector<RunNews> runs;
  Words members;
  std::map<std::string, Problem> answers;
  std::vector<Offer> offers;
};

// The files of a run that are copied, in the order in which a supervisor writes them. All but its packages only grow.
std::vector<fs::path> copied_logs(const RunFiles& files);

std::string encode(const Order& order);
std::string encode(const Problem& answer);
std::string encode(const News& news);
Order decode_order(std::string_view bytes);
Problem decode_answer(std::string_view bytes);
Question decode_question(std::string_view bytes);

News ask(AgentLink& link, const Question& question);

}  // namespace rrun::relay
