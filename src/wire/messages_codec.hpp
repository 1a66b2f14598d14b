#pragma once

#include "base/codec.hpp"
#include "wire/messages.hpp"

// The parts of messages that the agent also stores.
namespace rrun::wire {

inline void name_keys(Terms& it, Keys& key) {
  key("guarded", it.guarded);
  key("boot_timeout", it.boot_timeout);
  key("hold", it.hold);
  key("grace", it.grace);
  key("max_time", it.max_time);
  key("start_within", it.start_within);
  key("stop_within", it.stop_within);
  key("power_off_within", it.power_off_within);
  key("idle_timeout", it.idle_timeout);
  key("on_ec2", it.may_install);
  key("spot", it.spot);
  key("client_notifies", it.client_notifies);
  key("is_queued", it.is_queued);
  key("has_typist", it.has_typist);
  key("in_pod", it.in_pod);
}

inline void name_keys(Image& it, Keys& key) {
  key("id", it.id);
  key("digest", it.digest);
  key("entrypoint", it.entrypoint);
  key("command", it.command);
  key("user", it.user);
  key("folder", it.folder);
}

inline void name_keys(JobStatus& it, Keys& key) {
  key("phase", it.phase);
  key("ending", it.ending);
  key("exit_code", it.exit_code);
  key("detail", it.detail);
  key("started_at", it.started_at);
  key("ended_at", it.ended_at);
  key("failed_rank", it.failed_rank);
  key("rank_failed_at", it.rank_failed_at);
  key("ran_out_of_memory", it.ran_out_of_memory);
  key("processor_time", it.processor_time);
  key.unless(it.cure.empty(), "cure", it.cure);
  key.unless(it.why_behind.empty(), "why_behind", it.why_behind);
}

}  // namespace rrun::wire
