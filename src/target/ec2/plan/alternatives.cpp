#include "target/ec2/plan/alternatives.hpp"

#include <algorithm>
#include <atomic>

#include "base/parallel.hpp"
#include "target/ec2/plan/instance_plan.hpp"
#include "target/ec2/plan/prices.hpp"
#include "target/ec2/plan/refusals.hpp"

namespace rrun::ec2 {
namespace {

// Nobody who asks for one GPU means to fall back on eight.
constexpr double kDearestFit = 2;
constexpr std::size_t kMostFits = 8;

struct Candidate {
  std::string region;
  std::string type;

  bool operator==(const Candidate&) const = default;
};

void add_fits(std::vector<Candidate>& candidates, std::vector<PricedType> offers, bool spot) {
  offers.resize(std::min(offers.size(), kMostFits));
  for (const PricedType& offer : offers) {
    const Candidate candidate{offer.region, offer.type.name};
    const PricedType& best = offers.front();
    const bool is_near =
        offer.price(spot) <= kDearestFit * best.price(spot) && (best.hourly_usd || offer.type.name == best.type.name);
    if (is_near && std::ranges::count(candidates, candidate) == 0) candidates.push_back(candidate);
  }
}

// Named types go region by region. The fits of a need go by price, wherever they are.
std::vector<Candidate> list_candidates(const Job& job, const Caller& caller, const Home& home,
                                       std::vector<Refusal>& ruled_out, const CancelCheck& cancel_check) {
  std::vector<Candidate> candidates;
  const Words wishes = split(job.on, ',');
  for (const std::string& region : caller.regions) {
    for (const std::string& wish : wishes) {
      if (!is_need(wish)) {
        if (std::ranges::count(candidates, Candidate{region, wish}) == 0) candidates.push_back({region, wish});
      } else if (region == caller.regions.front()) {
        const PriceQuery query{caller.regions, job.cloud.profile, caller.identity.account, parse_need(wish),
                               job.cloud.spot};
        const std::vector<PricedType> offers = find_prices(query, home.cache(), cancel_check);
        add_fits(candidates, offers, job.cloud.spot);
        if (!offers.empty()) continue;
        const std::string regions = join(caller.regions, ", ");
        ruled_out.push_back({regions, wish, "", fmt::format("no instance type in {} has {}", regions, wish),
                             "`rrun offers` lists what there is."});
      }
    }
  }
  return candidates;
}

}  // namespace

Caller identify_caller(const CloudOptions& options, const CancelCheck& cancel_check) {
  Words regions = split(options.region, ',');
  aws::Client client(
      {.region = regions.empty() ? "" : regions.front(), .profile = options.profile, .cancel_check = cancel_check});
  if (regions.empty()) regions = {client.region()};
  Caller caller;
  caller.identity = aws::caller_identity(client);
  caller.regions = regions;
  return caller;
}

Alternatives plan_alternatives(const Job& job, const Caller& caller, const Home& home,
                               const CancelCheck& cancel_check) {
  Alternatives found;
  const std::vector<Candidate> candidates = list_candidates(job, caller, home, found.ruled_out, cancel_check);
  std::vector<InstancePlan> plans(candidates.size());
  std::vector<Problem> problems(candidates.size());
  std::atomic<std::size_t> too_dear = 0;
  std::atomic<Error::Kind> kind = Error::Kind::kLasting;
  for_each_index(candidates.size(), [&](std::size_t index) {
    try {
      aws::Client client(
          {.region = candidates[index].region, .profile = job.cloud.profile, .cancel_check = cancel_check});
      plans[index] = plan_instance(client, caller.identity, job, candidates[index].type);
      plan_budget(job, plans[index].worst_hourly_usd(), 0);
    } catch (const Error& error) {
      problems[index] = {error.what(), error.cure()};
      if (dynamic_cast<const CapTooSmall*>(&error) != nullptr) ++too_dear;
      if (error.may_pass()) kind = error.kind();
    }
  });
  for (std::size_t index = 0; index < candidates.size(); ++index) {
    const Problem& problem = problems[index];
    if (problem)
      found.ruled_out.push_back({candidates[index].region, candidates[index].type, "", problem.message, problem.cure});
    if (!problem) found.plans.push_back(plans[index]);
  }
  for (Refusal& refusal : found.ruled_out) refusal.is_from_planning = true;
  if (!found.plans.empty()) return found;
  const Error failure = nothing_launched(job.on, found.ruled_out);
  if (too_dear > 0) throw CapTooSmall(failure.what(), failure.cure());
  throw Error(failure.what(), failure.cure(), kind);
}

}  // namespace rrun::ec2
