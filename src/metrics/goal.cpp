#include "metrics/goal.hpp"

#include <array>
#include <set>
#include <tuple>

#include "base/error.hpp"

namespace rrun {
namespace {

struct Measure {
  std::string_view name;
  int better;
};

// The more telling come first.
constexpr std::array<Measure, 31> kMeasures = {
    {{"accuracy", 1},    {"acc", 1},   {"top1", 1},   {"acc1", 1},    {"f1", 1},    {"f1_score", 1},
     {"exact_match", 1}, {"auroc", 1}, {"auc", 1},    {"roc_auc", 1}, {"bleu", 1},  {"rougel", 1},
     {"miou", 1},        {"dice", 1},  {"reward", 1}, {"score", 1},   {"wer", -1},  {"cer", -1},
     {"error", -1},      {"rmse", -1}, {"mse", -1},   {"mae", -1},    {"loss", -1}, {"perplexity", -1},
     {"ppl", -1},        {"nll", -1},  {"rouge2", 1}, {"rouge1", 1},  {"top5", 1},  {"precision", 1},
     {"recall", 1}}};

enum class Split { kValidation, kTest, kUnnamed, kTraining };

struct KnownName {
  Split split = Split::kUnnamed;
  const Measure* measure = nullptr;
};

// A name is known if one measure is left of it without the words for the data and for the moment.
std::optional<KnownName> understand(std::string_view name) {
  KnownName known;
  Words rest;
  for (const std::string& word : split(replace_all(replace_all(to_lower(name), "/", "_"), " ", "_"), '_')) {
    if (is_one_of(word, {"val", "valid", "validation", "eval", "dev"})) {
      known.split = Split::kValidation;
    } else if (word == "test") {
      known.split = Split::kTest;
    } else if (is_one_of(word, {"train", "training"})) {
      known.split = Split::kTraining;
    } else if (!is_one_of(word, {"epoch", "step", "final", "mean", "avg"})) {
      rest.push_back(word);
    }
  }
  known.measure = std::ranges::find(kMeasures, join(rest, "_"), &Measure::name);
  return known.measure == kMeasures.end() ? std::nullopt : std::optional(known);
}

}  // namespace

Goal parse_goal(std::string_view text) {
  const std::string_view name = text.substr(0, text.rfind(':'));
  const std::string_view direction = text.substr(name.size());
  if (name.empty() || !is_one_of(direction, {":min", ":max"}))
    throw Error(in_quotes(text) + " does not say whether less or more is better",
                "Write it like val_loss:min or accuracy:max.");
  return {std::string(name), direction == ":max" ? 1 : -1, true};
}

int better_by_name(std::string_view name) {
  const std::optional<KnownName> known = understand(name);
  return known ? known->measure->better : 0;
}

std::optional<Goal> choose_goal(const std::string& given, const Words& names) {
  if (!given.empty()) {
    Goal goal = parse_goal(given);
    if (has(names, goal.name)) return goal;
    // A trainer may write eval/f1 to TensorBoard, and eval_f1 elsewhere.
    const auto flat = [](const std::string& name) { return replace_all(name, "/", "_"); };
    const auto found = std::ranges::find(names, flat(goal.name), flat);
    if (found == names.end()) return std::nullopt;
    goal.name = *found;
    return goal;
  }
  std::set<std::tuple<Split, const Measure*, std::string>> candidates;
  for (const std::string& name : names) {
    if (const auto known = understand(name)) candidates.emplace(known->split, known->measure, name);
  }
  if (candidates.empty()) return std::nullopt;
  const auto& [split, measure, name] = *candidates.begin();
  return Goal{name, measure->better, false, split < Split::kUnnamed};
}

}  // namespace rrun
