#include "agent/slurm/records.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include "agent/state/block.hpp"
#include "base/codec.hpp"
#include "base/files.hpp"
#include "wire/channel.hpp"
#include "wire/messages_codec.hpp"

namespace rrun::agent::slurm {

void name_keys(Ticket& it, Keys& key) {
  key("attempt", it.attempt);
  key("name", it.name);
  key("index", it.index);
  key("number", it.number);
  key("written_at", it.written_at);
}

void name_keys(Progress& it, Keys& key) {
  key("step", it.step);
  key("job_id", it.job_id);
  key("own_number", it.own_number);
  key("restart", it.restart);
  key("tries", it.tries);
  key("setbacks", it.setbacks);
  key("is_out_of_time", it.is_out_of_time);
  key("goes_on", it.goes_on);
  key("why_again", it.why_again);
  key("stopped_as", it.stopped_as);
  key("node", it.node);
  key("local_home", it.local_home);
  key("address", it.place.address);
  key("ports", it.place.ports);
  key("written_at", it.written_at);
  key("job", it.job);
  key("ran", it.ran);
  key("setup_took", it.setup_took);
  key("has_begun", it.has_begun);
  key("is_set_up", it.is_set_up);
  key("has_notified", it.has_notified);
  key("disk_problem", it.disk_problem);
  key("stdout_size", it.stdout_size);
  key("stderr_size", it.stderr_size);
  key("marks_size", it.marks_size);
  key("samples_size", it.samples_size);
  key("metrics_size", it.metrics_size);
}

namespace {

template <class Record>
Record load_record(const fs::path& path) {
  const std::string bytes = path_exists(path) ? block::load(path) : "";
  return bytes.empty() ? Record() : from_cbor<Record>(bytes);
}

template <class Message>
Message from_frame(std::string_view frame) {
  return std::get<Message>(wire::read_frame([&frame](std::size_t count) {
    if (count > frame.size()) throw Error("damaged data: the job's order is cut short");
    return std::string(std::exchange(frame, frame.substr(count)).substr(0, count));
  }));
}

}  // namespace

Ticket JobFolder::ticket() const { return load_record<Ticket>(ticket_file()); }
Progress JobFolder::progress() const { return load_record<Progress>(progress_file()); }
void JobFolder::save(const Ticket& ticket) const { block::save(ticket_file(), to_cbor(ticket)); }
void JobFolder::save(const Progress& progress) const { block::save(progress_file(), to_cbor(progress)); }

Order JobFolder::order() const {
  const auto parts = from_cbor<Words>(read_file(order_file(), 64 * kMiB));
  Order order{.template_folder = parts.at(2), .first_tree = parts.at(3), .apptainer = parts.at(4), .pad = parts.at(5)};
  order.start = from_frame<wire::Start>(parts[0]);
  order.submit = from_frame<wire::Submit>(parts[1]);
  return order;
}

void JobFolder::save(const Order& order) const {
  write_file_atomically(order_file(),
                        to_cbor(Words{wire::to_frame(order.start), wire::to_frame(order.submit), order.template_folder,
                                      order.first_tree, order.apptainer, order.pad}));
}

Sealed seal(const wire::Start& start) {
  const std::string frame = wire::to_frame(start);
  Sealed sealed;
  const Fd random = open_file("/dev/urandom", O_RDONLY);
  while (sealed.pad.size() < frame.size()) read_some(random.get(), sealed.pad, frame.size() - sealed.pad.size());
  for (std::size_t at = 0; at < frame.size(); ++at)
    sealed.text +=
        fmt::format("{:02x}{}", static_cast<unsigned char>(frame[at] ^ sealed.pad[at]), at % 64 == 63 ? "\n" : "");
  return sealed;
}

wire::Start unseal(const Sealed& sealed) {
  const std::string digits = replace_all(sealed.text, "\n", "");
  if (digits.size() != 2 * sealed.pad.size()) throw Error("the job's script does not fit its folder");
  std::string frame = sealed.pad;
  for (std::size_t at = 0; at < frame.size(); ++at)
    frame[at] = static_cast<char>(frame[at] ^ std::stoi(digits.substr(2 * at, 2), nullptr, 16));
  return from_frame<wire::Start>(frame);
}

wire::Start apart_from(const wire::Start& sealed, wire::Start start) {
  std::erase_if(start.variables, [&](const auto& variable) {
    const auto same = sealed.variables.find(variable.first);
    return same != sealed.variables.end() && same->second == variable.second;
  });
  if (start.command == sealed.command) start.command.clear();
  if (start.setup == sealed.setup) start.setup.clear();
  start.notify.urls.clear();
  return start;
}

wire::Start together_with(const wire::Start& sealed, wire::Start start) {
  start.variables.insert(sealed.variables.begin(), sealed.variables.end());
  if (start.command.empty()) start.command = sealed.command;
  if (start.setup.empty()) start.setup = sealed.setup;
  if (start.group.node == 0) start.notify.urls = sealed.notify.urls;
  return start;
}

}  // namespace rrun::agent::slurm
