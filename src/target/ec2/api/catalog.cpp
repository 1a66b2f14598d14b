#include "target/ec2/api/catalog.hpp"

#include <algorithm>
#include <array>

#include "base/codec.hpp"
#include "base/units.hpp"
#include "target/ec2/api/failure.hpp"
#include "text/encodings.hpp"

namespace rrun::aws {
namespace {

Words offered(Client& client, const std::string& field, const Params& params) {
  return texts_of(client.describe("DescribeInstanceTypeOfferings", "instanceTypeOfferingSet", params), field);
}

std::vector<Image> describe_images(Client& client, const Params& params) {
  std::vector<Image> images;
  for (const Xml& item : client.describe("DescribeImages", "imagesSet", params)) {
    if (item.text("imageState") != "available") continue;
    Image image{item.text("imageId"), item.text("name"), item.text("architecture"), item.text("creationDate"),
                item.text("rootDeviceName")};
    for (const Xml& mapping : item.items("blockDeviceMapping")) {
      if (const int gib = mapping.number("ebs/volumeSize"); gib > 0)
        image.other_disks_gib[mapping.text("deviceName")] = gib;
    }
    if (const auto root = image.other_disks_gib.extract(image.root_device)) image.root_gib = root.mapped();
    image.licence = licence_of(item);
    image.is_from_marketplace = !item.items("productCodes").empty();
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
  for (const auto& [field, value] : attributes)
    request["Filters"].push_back({{"Type", "TERM_MATCH"}, {"Field", field}, {"Value", value}});
  while (true) {
    const Json page =
        Json::parse(client.json("pricing", "us-east-1", "AWSPriceListService.GetProducts", to_json_text(request)));
    if (const auto price = price_in(page)) return price;
    if (text_in(page, "NextToken").empty()) return std::nullopt;
    request["NextToken"] = page["NextToken"];
  }
} catch (const Failure&) {
  return std::nullopt;
} catch (const Json::exception&) {
  return std::nullopt;
}

// One value of a JSON service's answer, unless AWS does not know it or may not tell.
template <class Value>
std::optional<Value> value_if_told(Client& client, const char* service, const char* target, const Json& request,
                                   const char* path) try {
  return Json::parse(client.json(service, client.region(), target, to_json_text(request)))
      .at(Json::json_pointer(path))
      .get<Value>();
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
  const double disk_mbps = parse_number(item.text("ebsInfo/ebsOptimizedInfo/maximumThroughputInMBps")).value_or(0);
  type.disk_mibps = static_cast<int>(disk_mbps * 1e6 / kMiB);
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
  return {reply.text("GetCallerIdentityResult/Account"), reply.text("GetCallerIdentityResult/Arn"),
          reply.text("GetCallerIdentityResult/UserId")};
}

std::optional<InstanceType> find_instance_type(Client& client, const std::string& name) {
  // By filter, because naming a type that the region lacks fails the call.
  const auto items =
      client.describe("DescribeInstanceTypes", "instanceTypeSet", with_filters({{"instance-type", {name}}}));
  const auto item = std::ranges::find_if(items, [&](const Xml& each) { return each.text("instanceType") == name; });
  return item == items.end() ? std::nullopt : std::optional(read_instance_type(*item));
}

std::vector<InstanceType> all_instance_types(Client& client) {
  return each_of(client.describe("DescribeInstanceTypes", "instanceTypeSet", {{"MaxResults", "100"}}),
                 read_instance_type);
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

std::optional<std::string> public_parameter(Client& client, const std::string& name) {
  return value_if_told<std::string>(client, "ssm", "AmazonSSM.GetParameter", {{"Name", name}}, "/Parameter/Value");
}

std::optional<double> hourly_price(Client& client, const std::string& type, const std::string& licence) {
  std::map<std::string, std::string> attributes = {{"instanceType", type},   {"operatingSystem", "Linux"},
                                                   {"preInstalledSw", "NA"}, {"capacitystatus", "Used"},
                                                   {"tenancy", "Shared"},    {"marketoption", "OnDemand"}};
  if (!licence.empty()) {
    std::erase_if(attributes, [](const auto& each) {
      return is_one_of(each.first, {"operatingSystem", "preInstalledSw"});
    });
    attributes["operation"] = licence;
  }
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
                       item.text("reservationType") == "capacity-block", parse_iso8601(item.text("endDate"))};
  }
  return std::nullopt;
} catch (const Failure& failure) {
  if (failure.code().starts_with("InvalidCapacityReservationId")) return std::nullopt;
  throw;
}

std::string licence_of(const Xml& item) {
  return item.text("usageOperation") == "RunInstances" ? "" : item.text("usageOperation");
}

Quota vcpu_quota(const std::string& type, bool spot) {
  struct Family {
    std::string_view prefix;
    const char* on_demand_code;
    const char* spot_code;
    const char* label;
    const char* spot_label = label;
  };
  constexpr std::array<Family, 8> kFamilies = {{{"dl", "L-6E869C2A", "L-85EED4F7", "DL"},
                                                {"trn", "L-2C3B7624", "L-6B0D517C", "Trn"},
                                                {"inf", "L-1945791B", "L-B5D1601B", "Inf"},
                                                {"g", "L-DB2E81BA", "L-3819A6DF", "G and VT"},
                                                {"vt", "L-DB2E81BA", "L-3819A6DF", "G and VT"},
                                                {"p5", "L-417A185B", "L-C4BD4855", "P", "P5"},
                                                {"p", "L-417A185B", "L-7212CCBC", "P"},
                                                {"", "L-1216C47A", "L-34B43A08", "Standard"}}};
  const Family& family =
      *std::ranges::find_if(kFamilies, [&](const Family& each) { return type.starts_with(each.prefix); });
  if (spot) return {family.spot_code, fmt::format("All {} Spot Instance Requests", family.spot_label)};
  return {family.on_demand_code, fmt::format("Running On-Demand {} instances", family.label)};
}

std::optional<double> quota_value(Client& client, const Quota& quota) {
  return value_if_told<double>(client, "servicequotas", "ServiceQuotasV20190624.GetServiceQuota",
                               {{"ServiceCode", "ec2"}, {"QuotaCode", quota.code}}, "/Quota/Value");
}

std::string quota_cure(const Quota& quota, const std::string& region) {
  return fmt::format(
      "Request a quota of that many vCPUs plus those in use: aws service-quotas request-service-quota-increase "
      "--region {} "
      "--service-code ec2 --quota-code {} --desired-value N",
      region, quota.code);
}

std::optional<std::string> ecr_region(const std::string& host) {
  const Words labels = split(host, '.');
  if (labels.size() < 6 || labels[1] != "dkr" || !is_one_of(labels[2], {"ecr", "ecr-fips"})) return std::nullopt;
  // The token opens every registry of the account, so a host that only resembles ECR must not get it.
  const std::string suffix = join({labels.begin() + 4, labels.end()}, ".");
  return is_one_of(suffix, {"amazonaws.com", "amazonaws.com.cn", "amazonaws.eu"}) ? std::optional(labels[3])
                                                                                  : std::nullopt;
}

std::string ecr_login(Client& client) try {
  const Json reply = Json::parse(
      client.json("ecr", client.region(), "AmazonEC2ContainerRegistry_V20150921.GetAuthorizationToken", "{}"));
  return from_base64(reply.at("authorizationData").at(0).at("authorizationToken").get<std::string>());
} catch (const Json::exception&) {
  throw Error("ECR answered without a token", "Try again.");
}

}  // namespace rrun::aws
