#include <algorithm>
#include <array>

#include "accel/tool_output.hpp"
#include "accel/vendor.hpp"

namespace rrun {
namespace {

constexpr int kMostIdleMemoryMib = 1024;  // an idle card shows 512 or 768, and a utilisation above zero
constexpr int kLastMinorForFirstGeneration = 21;

struct GaudiRelease {
  std::string_view release;
  std::string_view ubuntu;
  std::string_view torch;
  std::string_view optimum_habana;
};

// From Intel's support matrices and optimum-habana's releases, oldest first.
constexpr std::array<GaudiRelease, 37> kGaudiReleases = {{
    {"1.4.0", "20.04", "1.10.2", "1.0.1"},   {"1.4.1", "20.04", "1.10.2", "1.0.1"},
    {"1.5.0", "20.04", "1.11.0", "1.1.2"},   {"1.6.0", "20.04", "1.12.0", "1.2.3"},
    {"1.6.1", "20.04", "1.12.0", "1.2.3"},   {"1.7.0", "20.04", "1.12.0", "1.3.3"},
    {"1.7.1", "20.04", "1.13.0", "1.3.3"},   {"1.8.0", "20.04", "1.13.1", "1.4.2"},
    {"1.9.0", "20.04", "1.13.1", "1.5.1"},   {"1.10.0", "20.04", "2.0.1", "1.6.1"},
    {"1.11.0", "20.04", "2.0.1", "1.7.5"},   {"1.12.0", "20.04", "2.0.1", "1.8.2"},
    {"1.12.1", "20.04", "2.0.1", "1.8.2"},   {"1.13.0", "20.04", "2.1.0", "1.9.0"},
    {"1.14.0", "22.04", "2.1.1", "1.10.4"},  {"1.15.0", "22.04", "2.2.0", "1.11.1"},
    {"1.15.1", "22.04", "2.2.0", "1.11.1"},  {"1.15.3", "22.04", "2.2.0", "1.11.1"},
    {"1.16.0", "22.04", "2.2.2", "1.12.1"},  {"1.16.1", "22.04", "2.2.2", "1.12.1"},
    {"1.16.2", "22.04", "2.2.2", "1.12.1"},  {"1.17.0", "22.04", "2.3.1", "1.13.2"},
    {"1.17.1", "22.04", "2.3.1", "1.13.2"},  {"1.18.0", "22.04", "2.4.0", "1.14.1"},
    {"1.19.0", "22.04", "2.5.1", "1.15.0"},  {"1.19.1", "22.04", "2.5.1", "1.15.0"},
    {"1.19.2", "22.04", "2.5.1", "1.15.0"},  {"1.20.0", "22.04", "2.6.0", "1.18.0"},
    {"1.21.0", "22.04", "2.6.0", "1.18.1"},  {"1.21.1", "22.04", "2.6.0", "1.18.1"},
    {"1.21.2", "22.04", "2.6.0", "1.18.1"},  {"1.21.3", "22.04", "2.6.0", "1.18.1"},
    {"1.21.4", "22.04", "2.6.0", "1.18.1"},  {"1.22.0", "22.04", "2.7.1", "1.19.1"},
    {"1.23.0", "22.04", "2.9.0", "1.20.0"},  {"1.24.0", "24.04", "2.10.0", "1.21.0"},
    {"1.24.1", "24.04", "2.11.0", "1.21.1"},
}};

std::string_view release_line(std::string_view version) { return version.substr(0, version.find('.', 2)); }

int minor_of(std::string_view version) { return leading_number(version.substr(version.find('.') + 1)).value_or(0); }

bool is_named(const Inventory& machine, std::string_view model) {
  return !machine.devices.empty() && contains(machine.devices.front().name, model);
}

bool is_too_new_for_the_cards(const Inventory& machine, std::string_view release) {
  return is_named(machine, "HL-205") && minor_of(release) > kLastMinorForFirstGeneration;
}

// Rows under "Compute Processes:" start with the card's index and a pid, or N/A. A wrapped row's second line has
// neither.
void read_process_table(std::string_view output, Devices& devices) {
  const auto title = output.find("Compute Processes");
  for (const std::string& line : split(title == std::string_view::npos ? "" : output.substr(title), '\n')) {
    const Words cells = cells_of(line);
    const auto number = [&](std::size_t i) {
      return cells.size() > 2 && !contains(to_lower(cells[i]), "m") ? leading_number(cells[i]) : std::nullopt;
    };
    const auto device = std::ranges::find(devices, number(0).value_or(-1), &Device::index);
    if (device == devices.end() || !number(1)) continue;
    device->busy = true;
    device->users.push_back({*number(1), cells.size() > 3 ? cells[3] : ""});
  }
}

// Every release answers this query, with a line for each card.
Inventory count_gaudi_cards(const AskTool& ask) {
  const Finished tool = ask({"hl-smi", "-Q", "driver_version", "-f", "csv,noheader"});
  Inventory machine;
  for (const std::string& line : split(tool.ok() ? tool.output : "", '\n')) {
    const std::string version = leading_version(trim(line));
    if (version.empty()) continue;
    const auto index = static_cast<int>(machine.devices.size());
    machine.devices.push_back({index, index});
    machine.driver = version;
  }
  return machine.devices.empty() ? failed_survey(tool) : machine;
}

Inventory survey_gaudi(const AskTool& ask) {
  Inventory machine = count_gaudi_cards(ask);
  if (machine.devices.empty()) return machine;
  Devices listed;
  for (CsvRow& row : parse_tool_csv(ask({"hl-smi", "-Q", "index,module_id,name,memory.used", "-f", "csv"}).output)) {
    const auto index = leading_number(row["index"]);
    if (!index) continue;
    listed.push_back({.index = *index,
                      .module = leading_number(row["module_id"]).value_or(*index),
                      .name = row["name"],
                      .busy = leading_number(row["memory.used"]).value_or(0) > kMostIdleMemoryMib});
  }
  if (!listed.empty()) machine.devices = listed;
  read_process_table(ask({"hl-smi"}).output, machine.devices);
  return machine;
}

Devices within_gaudi(const Devices& devices, const std::string& limit) {
  Devices allowed;
  for (const Device& device : devices) {
    if (has(split(replace_all(limit, " ", ""), ','), std::to_string(device.module)))
      allowed.emplace_back(device).given_as = std::to_string(device.module);
  }
  return allowed;
}

// The container runtime mounts cards by index, and PyTorch picks them by module.
DeviceAccess access_gaudi(const DeviceGrant& grant) {
  // From release 1.21 on PyTorch takes an unset mode for eager, and optimum-habana for lazy.
  DeviceAccess access{.variables = {{"PT_HPU_LAZY_MODE", "1"}}};
  if (!grant.is_all) access.variables["HABANA_VISIBLE_MODULES"] = comma_list(grant.devices, &Device::module);
  if (grant.devices.empty()) return access;
  const std::string cards = grant.is_all ? "all" : comma_list(grant.devices, &Device::index);
  access.docker_args = {"--runtime=habana", "-e", "HABANA_VISIBLE_DEVICES=" + cards};
  append(access.docker_args, {"-e", "OMPI_MCA_btl_vader_single_copy_mechanism=none", "--cap-add=sys_nice"});
  return access;
}

// The image must match the driver in major and minor version; the patch level may differ.
std::optional<ImageChoice> gaudi_image(const Inventory& machine, std::string_view /*architecture*/) {
  const std::string driver = is_too_new_for_the_cards(machine, machine.driver)
                                 ? fmt::format("1.{}", kLastMinorForFirstGeneration)
                                 : machine.driver;
  const GaudiRelease* fitting = nullptr;
  for (const GaudiRelease& row : kGaudiReleases) {
    if (release_line(row.release) == release_line(driver) && (fitting == nullptr || fitting->release != driver))
      fitting = &row;
  }
  if (fitting == nullptr) return std::nullopt;
  return ImageChoice{fmt::format("vault.habana.ai/gaudi-docker/{}/ubuntu{}/habanalabs/pytorch-installer-{}:latest",
                                 fitting->release, fitting->ubuntu, fitting->torch),
                     fmt::format("optimum-habana=={}", fitting->optimum_habana)};
}

std::string gaudi_misfit(const Inventory& machine, std::string_view image) {
  const Words parts = split(image, '/');
  const std::string release = parts.size() > 2 && parts[1] == "gaudi-docker" ? leading_version(parts[2]) : "";
  if (release.empty()) return {};
  if (is_too_new_for_the_cards(machine, release))
    return fmt::format("the image is for release {}, and first-generation Gaudi works only up to 1.21", release);
  // On first-generation cards the last image that knows them is the best there is, whatever the driver.
  const bool is_best_left =
      is_too_new_for_the_cards(machine, machine.driver) && minor_of(release) == kLastMinorForFirstGeneration;
  const bool is_allowed =
      is_named(machine, "HL-225") && release_line(release) == "1.16" && release_line(machine.driver) == "1.17";
  if (machine.driver.empty() || is_best_left || is_allowed || release_line(release) == release_line(machine.driver))
    return {};
  return fmt::format("the Gaudi driver is release {}, and the image is for {}", machine.driver, release);
}

}  // namespace

Vendor gaudi_vendor() {
  return {.id = "gaudi",
          .runtime = "habana",
          .runtime_package = "habana-container-runtime",
          .runtime_fault_variable = "HABANA_RUNTIME_ERROR",

          .needs_module_groups = true,
          .device_node = "/dev/accel/accel{}",
          .limit_variables = {"HABANA_VISIBLE_MODULES"},
          .within = within_gaudi,
          .survey = survey_gaudi,
          .access = access_gaudi,
          .choose_image = gaudi_image,
          .explain_misfit = gaudi_misfit};
}

}  // namespace rrun
