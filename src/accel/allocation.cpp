#include "accel/allocation.hpp"

#include <algorithm>
#include <set>

namespace rrun {
namespace {

bool is_free(const Device& device) { return !device.busy && device.claimed_by.empty(); }
bool can_be_waited_for(const Device& device) { return !device.busy || !device.claimed_by.empty(); }

bool is_valid_size(const Vendor& vendor, std::size_t count, std::size_t total) {
  return !vendor.needs_module_groups || count == total || count <= 2 || count == 4;
}

std::optional<Devices> pick(const Vendor& vendor, Devices devices, std::size_t count,
                            const std::function<bool(const Device&)>& is_usable) {
  const bool is_subset = count < devices.size();
  std::erase_if(devices, std::not_fn(is_usable));
  std::ranges::sort(devices, {}, &Device::module);
  for (auto first = devices.begin(); count > 0 && devices.end() - first >= static_cast<std::ptrdiff_t>(count);
       ++first) {
    const Devices block(first, first + static_cast<std::ptrdiff_t>(count));
    const bool adjoins = block.back().module - block.front().module + 1 == static_cast<int>(count);
    const bool is_aligned = block.front().module % static_cast<int>(count) == 0;
    if (!is_subset || (vendor.needs_module_groups ? adjoins && is_aligned : adjoins || !vendor.needs_neighbours))
      return block;
  }
  return count == 0 ? std::optional(Devices()) : std::nullopt;
}

std::string describe_holders(const Device& device) {
  Words users;
  for (const DeviceUser& user : device.users) {
    users.push_back(fmt::format("pid {}{}{}", user.pid, user.command.empty() ? "" : " " + in_quotes(user.command),
                                user.container.empty() ? "" : " in container " + user.container));
  }
  return fmt::format(
      "device {} is held by {}", device.is_slice ? device.address : std::to_string(device.index),
      users.empty() ? "a process that this user cannot see (run the status tool as root)" : join(users, " and "));
}

// A run may not have opened its device yet, and one that has is among the users too.
std::size_t holders_of(const Device& device) {
  return std::max({device.users.size(), device.claimed_by.size(), static_cast<std::size_t>(device.busy)});
}

Devices least_held(const Vendor& vendor, const Devices& devices, std::size_t count) {
  std::size_t most_holders = 0;
  for (; std::ranges::any_of(devices, [&](const Device& each) { return holders_of(each) > most_holders; });
       ++most_holders) {
    const auto picked =
        pick(vendor, devices, count, [&](const Device& each) { return holders_of(each) <= most_holders; });
    if (picked) return *picked;
  }
  return pick(vendor, devices, count, [](const Device&) { return true; }).value_or(devices);
}

// A process can use only one slice, and none beside a whole card.
std::size_t most_at_once(const Devices& devices, const DeviceWish& wish) {
  if (wish.count) return static_cast<std::size_t>(*wish.count);
  if (!wish.or_what_is_free || !has(devices, true, &Device::is_slice)) return devices.size();
  const auto is_free_card = [](const Device& device) { return is_free(device) && !device.is_slice; };
  return std::max<std::size_t>(1, those_of(devices, is_free_card).size());
}

[[noreturn]] void refuse(const Vendor& vendor, const Devices& devices, std::size_t count) {
  const Words lines = each_of(those_of(devices, std::not_fn(can_be_waited_for)), describe_holders);
  const std::size_t free = devices.size() - lines.size();
  throw Error(fmt::format("the job needs {} of {} {} devices, and {} are free{}:\n{}", count, devices.size(), vendor.id,
                          free, free >= count ? ", but not in a group that works together" : "", join(lines, "\n")),
              "Stop that process (a notebook's kernel keeps its device until it is shut down), ask for fewer with "
              "--devices, or work beside it with --share-devices.");
}

}  // namespace

Allocation allocate(const Vendor& vendor, const Devices& devices, const DeviceWish& wish) {
  const std::size_t total = devices.size();
  const std::size_t most = most_at_once(devices, wish);
  const std::size_t least = wish.or_what_is_free ? std::min<std::size_t>(1, most) : most;
  if (most > total) {
    throw Error(fmt::format("the job needs {}, and the machine has {}", count_of(most, "device"), total),
                "Lower --devices.");
  }
  if (!is_valid_size(vendor, most, total)) {
    throw Error(fmt::format("{} {} devices cannot work together", most, vendor.id),
                fmt::format("Ask for 1, 2, 4 or all {}.", total));
  }
  for (std::size_t count = most + 1; count-- > least;) {
    const auto granted = is_valid_size(vendor, count, total) ? pick(vendor, devices, count, is_free) : std::nullopt;
    if (granted) return {*granted};
  }
  if (wish.shares) return {least_held(vendor, devices, most)};
  if (!pick(vendor, devices, least, can_be_waited_for)) refuse(vendor, devices, least);
  std::set<std::string> runs;
  for (const Device& device : devices) runs.insert(device.claimed_by.begin(), device.claimed_by.end());
  return {.waiting_for = {runs.begin(), runs.end()}};
}

}  // namespace rrun
