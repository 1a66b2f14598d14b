#include "target/ec2/api/catalog.hpp"

#include <algorithm>
#include <array>

#include "base/codec.hpp"
#include "base/units.hpp"

namespace rrun::aws {
namespace {

Words offered(Client& client, const std::string& field, const Params& params) {
  Words values;
  for (const Xml& item : client.describe("DescribeInstanceTypeOfferings", "instanceTypeOfferingSet", params)) {
    values.push_back(item.text(field));
  }
  return values;
}

std::vector<Image> describe_images(Client& client, const Params& params) {
  std::vector<Image> images;
  for (const Xml& item : client.describe("DescribeImages", "imagesSet", params)) {
    if (item.text("imageState") != "available") continue;
    Image image{item.text("imageId"), item.text("name"), item.text("architecture"), item.text("creationDate"),
                item.text("rootDeviceName")};
    for (const Xml& mapping : item.items("blockDeviceMapping")) {
      if (mapping.text("deviceName") == image.root_device) image.root_gib = mapping.number("ebs/volumeSize");
    }
    images.push_back(std::move(image));
  }
  return images;
}

// Each product in the list is JSON inside a string. Some rows are priced at zero, and mean nothing.
std::optional<double> price_in(const Json& page) {
  for (const Json& product : page.at("PriceList")) {
    const Json terms = Json::parse(product.get<std::string>()).at("terms").value("OnDemand", Json::object());
    for (const Json& term : terms) {
      for (const Json& dimension : term.at("priceDimensions")) {
        const auto usd = parse_number(dimension.at("pricePerUnit").value("USD", ""));
        if (usd > 0.0) return usd;
      }
    }
  }
  return std::nullopt;
}

std::optional<double> price_of(Client& client, std::map<std::string, std::string> attributes) try {
  // The price list is served from a few commercial regions, and the other partitions have accounts of their own.
  const std::string& region = client.region();
  if (partition_of(region) != "aws") return std::nullopt;
  attributes["regionCode"] = region;
  Json request = {{"ServiceCode", "AmazonEC2"}, {"MaxResults", 100}};
  for (const auto& [field, value] : attributes) {
    request["Filters"].push_back({{"Type", "TERM_MATCH"}, {"Field", field}, {"Value", value}});
  }
  while (true) {
    const Json page =
        Json::parse(client.json("pricing", "us-east-1", "AWSPriceListService.GetProducts", to_json_text(request)));
    if (const auto price = price_in(page)) return price;
    const Json token = page.value("NextToken", Json());
    if (!token.is_string() || token.get<std::string>().empty()) return std::nullopt;
    request["NextToken"] = token;
  }
} catch (const Failure&) {
  return std::nullopt;
} catch (const Json::exception&) {
  return std::nullopt;
}

InstanceType read_instance_type(const Xml& item) {
  InstanceType type{.name = item.text("instanceType"),
                    .vcpus = item.number("vCpuInfo/defaultVCpus"),
                    .network_cards = std::max(1, item.number("networkInfo/maximumNetworkCards")),
                    .has_efa = to_lower(item.text("networkInfo/efaSupported")) == "true",
                    .memory_mib = item.number("memoryInfo/sizeInMiB")};
  const int efa_interfaces = item.number("networkInfo/efaInfo/maximumEfaInterfaces");
  type.first_card_lacks_efa = efa_interfaces > 0 && efa_interfaces == type.network_cards - 1;
  for (const Xml& architecture : item.items("processorInfo/supportedArchitectures")) {
    if (type.architecture.empty() || type.architecture == "i386") type.architecture = architecture.content;
  }
  // Inferentia is in both of the last two lists, so the first hit stands.
  for (const char* list : {"gpuInfo/gpus", "neuronInfo/neuronDevices", "inferenceAcceleratorInfo/accelerators"}) {
    if (item.items(list).empty()) continue;
    const Xml& device = item.items(list).front();
    type.manufacturer = device.text("manufacturer").empty() ? "AWS" : device.text("manufacturer");
    type.device_name = device.text("name");
    type.is_fraction = device.number("count") == 0;
    type.devices = std::max(1, device.number("count"));
    type.device_memory_mib = device.number("memoryInfo/sizeInMiB");
    break;
  }
  return type;
}

}  // namespace

Identity caller_identity(Client& client) {
  const Xml reply = client.sts("GetCallerIdentity");
  return {reply.text("GetCallerIdentityResult/Account"), reply.text("GetCallerIdentityResult/Arn")};
}

std::optional<InstanceType> find_instance_type(Client& client, const std::string& name) {
  // By filter, because naming a type that the region lacks fails the call.
  const auto items =
      client.describe("DescribeInstanceTypes", "instanceTypeSet", with_filters({{"instance-type", {name}}}));
  const auto item = std::ranges::find_if(items, [&](const Xml& each) { return each.text("instanceType") == name; });
  return item == items.end() ? std::nullopt : std::optional(read_instance_type(*item));
}

std::vector<InstanceType> all_instance_types(Client& client) {
  std::vector<InstanceType> types;
  for (const Xml& item : client.describe("DescribeInstanceTypes", "instanceTypeSet", {{"MaxResults", "100"}})) {
    types.push_back(read_instance_type(item));
  }
  return types;
}

Words zones_offering(Client& client, const std::string& type) {
  return offered(client, "location",
                 with_filters({{"instance-type", {type}}}, {{"LocationType", "availability-zone"}}));
}

Words offered_types(Client& client) { return offered(client, "instanceType", {{"LocationType", "region"}}); }

std::optional<Image> find_image(Client& client, const std::string& id) try {
  const std::vector<Image> images = describe_images(client, {{"ImageId.1", id}});
  return images.empty() ? std::nullopt : std::optional(images.front());
} catch (const Failure& failure) {
  if (failure.code().starts_with("InvalidAMIID")) return std::nullopt;
  throw;
}

std::optional<Image> newest_image(Client& client, const Words& owners, const std::string& name_pattern,
                                  const std::string& architecture) {
  // Public images count as deprecated after two years, and still launch.
  Params params =
      with_filters({{"name", {name_pattern}}, {"architecture", {architecture}}}, {{"IncludeDeprecated", "true"}});
  for (std::size_t i = 0; i < owners.size(); ++i) params[fmt::format("Owner.{}", i + 1)] = owners[i];
  const std::vector<Image> images = describe_images(client, params);
  return images.empty() ? std::nullopt : std::optional(*std::ranges::max_element(images, {}, &Image::created));
}

std::optional<std::string> public_parameter(Client& client, const std::string& name) try {
  const std::string reply =
      client.json("ssm", client.region(), "AmazonSSM.GetParameter", to_json_text(Json{{"Name", name}}));
  return Json::parse(reply).at("Parameter").at("Value").get<std::string>();
} catch (const Failure&) {
  return std::nullopt;
} catch (const Json::exception&) {
  return std::nullopt;
}

std::optional<double> hourly_price(Client& client, const std::string& type) {
  std::map<std::string, std::string> attributes = {{"instanceType", type},   {"operatingSystem", "Linux"},
                                                   {"preInstalledSw", "NA"}, {"capacitystatus", "Used"},
                                                   {"tenancy", "Shared"},    {"marketoption", "OnDemand"}};
  const auto price = price_of(client, attributes);
  attributes["tenancy"] = "Dedicated";
  return price || !contains(type, ".metal") ? price : price_of(client, attributes);
}

std::optional<double> gp3_price_per_gib_month(Client& client) {
  return price_of(client, {{"productFamily", "Storage"}, {"volumeApiName", "gp3"}});
}

std::map<std::string, double> spot_prices_by_zone(Client& client, const std::string& type) try {
  std::vector<Xml> rows = client.describe(
      "DescribeSpotPriceHistory", "spotPriceHistorySet",
      {{"InstanceType.1", type}, {"ProductDescription.1", "Linux/UNIX"}, {"StartTime", to_iso8601(now())}});
  std::ranges::stable_sort(rows, {}, [](const Xml& row) { return row.text("timestamp"); });
  std::map<std::string, double> newest;
  for (const Xml& row : rows) {
    if (const auto price = parse_number(row.text("spotPrice"))) newest[row.text("availabilityZone")] = *price;
  }
  return newest;
} catch (const Failure&) {
  return {};
}

std::optional<Reservation> find_reservation(Client& client, const std::string& id) try {
  for (const Xml& item :
       client.describe("DescribeCapacityReservations", "capacityReservationSet", {{"CapacityReservationId.1", id}})) {
    return Reservation{item.text("instanceType"), item.text("availabilityZone"), item.text("state"),
                       item.text("reservationType") == "capacity-block"};
  }
  return std::nullopt;
} catch (const Failure& failure) {
  if (failure.code().starts_with("InvalidCapacityReservationId")) return std::nullopt;
  throw;
}

}  // namespace rrun::aws
