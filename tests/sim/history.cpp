#include "history.hpp"

#include <unistd.h>

#include "backends.hpp"
#include "promises.hpp"
#include "user.hpp"

namespace rrun::sim {

History History::random(std::uint64_t seed) {
  using enum Story::Kind;
  std::mt19937_64 engine(seed);
  const auto below = [&](std::size_t count) { return static_cast<int>(engine() % count); };
  const auto one_of = [&]<class T>(std::initializer_list<T> choices) { return choices.begin()[below(choices.size())]; };

  History history{seed};
  Story& story = history.story;
  story.kind = one_of({kSingle, kSingle, kSingle, kSingle, kKept, kNodes, kTrials, kStages, kDev, kHalving, kSearch});
  story.on = one_of({kCloud, kCloud, kCloudWithoutCheapType, kCloudWithoutCheapType, World::kHost});
  if (story.on == World::kHost && (story.kind == kNodes || story.kind == kDev)) story.on = kCloud;
  story.spot = story.on != World::kHost && story.kind != kDev && below(3) == 0;
  story.program = {"job", 2 + below(2), Seconds(20 + below(200)), one_of({0, 0, 0, 0, 7})};
  if (story.kind == kHalving) story.program = {"job", 6, story.program.step_time / 2, story.program.exit_code};
  story.limits.max_time = one_of({Seconds(1h), Seconds(1h), Seconds(30min), Seconds(4min)});
  if (story.on != World::kHost && below(2) == 0) story.limits.max_cost = 1 + below(30) / 10.0;
  story.parallel = 1 + below(2);
  story.detaches = below(2) == 0;
  story.absence = one_of({Seconds(1min), Seconds(20min), Seconds(24h)});

  if (story.kind != kKept && story.kind != kDev && below(6) == 0)
    story.controller = story.on == World::kHost || below(4) == 0 ? World::kHost : kCloud;
  story.returns_elsewhere =
      story.on != World::kHost && story.controller != World::kHost && story.detaches && below(4) == 0;

  const std::size_t usual_steps = (story.kind == kSingle   ? 70U
                                   : story.kind > kDev     ? 320U
                                   : story.kind == kTrials ? 200U
                                                           : 140U) +
                                  (story.controller.empty() ? 0 : 100);
  for (int count = 1 + below(4); count > 0; --count) {
    history.faults.push_back({static_cast<Fault::Kind>(below(Fault::kNames.size())), 1 + below(usual_steps),
                              Seconds(below(2) * below(300)), one_of({Seconds(20s), Seconds(4min), Seconds(30min)})});
  }
  if (below(7) == 0)
    story = {story.kind,     World::kCluster, false,        story.program, {story.limits.max_time},
             story.parallel, story.detaches,  story.absence};
  else if (below(6) == 0)
    story = {story.kind,     World::kPods,  false, story.program,          {story.limits.max_time}, story.parallel,
             story.detaches, story.absence, "",    story.returns_elsewhere};
  return history;
}

std::string History::describe() const {
  std::string text = fmt::format(
      "{} on {}{}, {} steps of {} s, exit {}, --max-time {} s, --max-cost {}, --parallel {}{}, away for {} s",
      Story::kNames.at(static_cast<std::size_t>(story.kind)), story.on, story.spot ? " (spot)" : "",
      story.program.steps, story.program.step_time.count(), story.program.exit_code, story.limits.max_time.count(),
      story.limits.max_cost.value_or(kForever.count()), story.parallel, story.detaches ? ", detached" : "",
      story.absence.count());
  if (!story.controller.empty()) text += ", --controller " + story.controller;
  if (story.returns_elsewhere) text += ", back on a second computer";
  for (const Fault& fault : faults) {
    text += fmt::format("; {} at step {} + {} s, for {} s", Fault::kNames.at(static_cast<std::size_t>(fault.kind)),
                        fault.step, fault.after_step.count(), fault.lasts.count());
  }
  return text;
}

Played play(const History& history, bool traces) {
  // A file system in memory, since a disk would take all the time.
  World world(history.seed, fmt::format("/dev/shm/rrun-simulation-{}", ::getpid()), history.faults, traces);
  Promises promises(world, history.story);
  try {
    act_out(history.story, world, promises);
    promises.check_at_the_end();
  } catch (const Broken& broken) {
    return {world.steps, broken.what};
  } catch (const std::exception& failure) {
    return {world.steps, fmt::format("nothing caught: {}", failure.what())};
  }
  return {world.steps};
}

}  // namespace rrun::sim
