#include "target/kube/record.hpp"

#include "target/kube/manifests.hpp"

namespace rrun::kube {

void name_keys(PodRecord& it, Keys& key) {
  key("context", it.place.context);
  key("namespace", it.place.name_space);
  key("server", it.place.server);
  key("namespace_uid", it.namespace_uid);
  key("work_pod", it.work_pod);
  key("small_pod", it.small_pod);
  key("carries_login", it.carries_login);
  key("launches", it.launches);
  key("name", it.name);
  key("job", it.job);
  key("job_asked_at", it.job_asked_at);
  key("wakes", it.wakes);
  key("pod", it.pod);
  key("stopped_as", it.stop.outcome);
  key("why_stopped", it.stop.why.message);
  key("cure", it.stop.why.cure);
  key("ran_out_of_memory", it.stop.ran_out_of_memory);
  key("was_taken", it.stop.was_taken);
  key("is_guess", it.stop.is_guess);
  key("is_deleted", it.is_deleted);
}

void name_keys(Nameplate& it, Keys& key) {
  key("run", it.run);
  key("machine", it.machine);
  key("name", it.name);
  key("kind", it.kind);
  key("created_at", it.created_at);
  key.unless(it.controller.empty(), "controller", it.controller);
  key.unless(it.whole.empty(), "whole", it.whole);
  key.unless(it.whole.empty(), "whole_name", it.whole_name);
  key.unless(it.whole.empty(), "whole_kind", it.whole_kind);
  key("owner", it.owner);
  key("type", it.type);
  key("vendor", it.vendor);
  key("devices", it.devices);
  key("nodes", it.nodes);
  key("disk_gib", it.disk_gib);
  key.unless(it.small_pod.empty(), "small_pod", it.small_pod);
}

struct StoredPart {
  PodRecord record;
};

void name_keys(StoredPart& it, Keys& key) { key("kubernetes", it.record); }

PodRecord PodRecord::of(const MachineRecord& machine) {
  return machine.stored.empty() ? PodRecord() : from_cbor<StoredPart>(machine.stored).record;
}

void PodRecord::store_in(MachineRecord& machine) const {
  machine.stored = to_cbor_over(machine.stored, StoredPart{*this});
}

std::string Nameplate::text() const { return to_json_text(Json(*this)); }

std::optional<Nameplate> Nameplate::on(const Json& object) try {
  constexpr int kMostNodes = 1000;
  auto plate = parse_json(text_in(field(object, "metadata/annotations"), kNameplate)).get<Nameplate>();
  const bool has_plain_ids =
      is_plain(plate.run, "") && is_plain(plate.machine, "") && (plate.whole.empty() || is_plain(plate.whole, ""));
  return has_plain_ids && plate.nodes <= kMostNodes ? std::optional(plate) : std::nullopt;
} catch (const Json::exception&) {
  return std::nullopt;
}

}  // namespace rrun::kube
