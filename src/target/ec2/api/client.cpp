#include "target/ec2/api/client.hpp"

#include <algorithm>

#include "base/environment.hpp"
#include "base/units.hpp"

namespace rrun::aws {

struct Client::Call {
  std::string service;
  std::string region;
  std::string action;
  Words headers;
  std::string body;
  Words not_yet;
};

namespace {

constexpr const char* kFormHeader = "Content-Type: application/x-www-form-urlencoded; charset=utf-8";
constexpr Seconds kRenewAhead = 5min;
constexpr Seconds kWrongClock = 4min;

std::string form_body(const std::string& action, const std::string& version, Params params) {
  params["Action"] = action;
  params["Version"] = version;
  return join(each_of(params, [](const auto& field) { return field.first + "=" + percent_encode(field.second); }), "&");
}

// A captive portal answers 200 too, and its page must not be read as an empty list.
bool is_from_aws(const std::string& body, const std::string& action) {
  return trim(body).starts_with('{') ? trim(body).ends_with('}') : contains(body, action + "Response");
}

void add_tag_fields(Params& params, const std::string& prefix, const Tags& tags) {
  int number = 0;
  for (const auto& [key, value] : tags) {
    params[fmt::format("{}Tag.{}.Key", prefix, ++number)] = key;
    params[fmt::format("{}Tag.{}.Value", prefix, number)] = value;
  }
}

}  // namespace

Params with_filters(const Filters& filters, Params params) {
  int number = 0;
  for (const auto& [name, values] : filters) {
    params[fmt::format("Filter.{}.Name", ++number)] = name;
    for (std::size_t i = 0; i < values.size(); ++i)
      params[fmt::format("Filter.{}.Value.{}", number, i + 1)] = values[i];
  }
  return params;
}

Client::Client(ClientOptions options) : options_(std::move(options)), profile_(load_profile(options_.profile)) {
  if (options_.region.empty()) options_.region = default_region(profile_);
  if (options_.region.empty())
    throw Error("no AWS region is set", "Give --region, set AWS_REGION, or add a region to your AWS profile.");
  options_.region = checked_region(options_.region);
}

std::string Client::lasting_profile() const {
  return uses_environment_keys(profile_) || (profile_.name == "default" && !profile_.named_by_flag) ? ""
                                                                                                    : profile_.name;
}

Seconds Client::clock_offset() {
  const std::scoped_lock lock(mutex_);
  return clock_offset_;
}

Credentials Client::credentials() {
  const std::scoped_lock lock(mutex_);
  const auto is_stale = [this](const Credentials& held) {
    return now() > held.expires_at - std::min(kRenewAhead, (held.expires_at - resolved_at_) / 2);
  };
  if (!credentials_ || is_stale(*credentials_)) {
    try {
      credentials_ = resolve_credentials(load_profile(options_.profile), options_.region, options_.cancel_check);
      resolved_at_ = now();
    } catch (const Error&) {
      if (!credentials_ || now() > credentials_->expires_at) throw;  // the old ones serve while they last
    }
  }
  return *credentials_;
}

std::string Client::ca_bundle() const {
  return environment_value("AWS_CA_BUNDLE").value_or(profile_.value("ca_bundle"));
}

HttpResponse Client::send(const Call& call) {
  const Credentials keys = credentials();
  HttpRequest request{.url = endpoint_url(profile_, call.service, call.region),
                      .headers = call.headers,
                      .body = call.body,
                      .signing_scope = call.region + ":" + call.service,
                      .key_id = keys.key_id,
                      .secret_key = keys.secret_key,
                      .ca_bundle = ca_bundle(),
                      .timeout = std::clamp<Seconds>(options_.patience, 3s, 60s)};
  if (!keys.session_token.empty()) request.headers.push_back("X-Amz-Security-Token: " + keys.session_token);
  // A change that is given up half way may yet take effect, after its clean-up has looked for it.
  const bool only_reads = call.action.starts_with("Describe") || call.action.starts_with("Get");
  HttpResponse response = http_.perform(request, only_reads ? options_.cancel_check : CancelCheck());
  if (response.date) {
    const std::scoped_lock lock(mutex_);
    clock_offset_ = *response.date - now();
  }
  return response;
}

// EC2 reports a wrong clock as a plain failure to authenticate.
void Client::explain_clock(const Failure& failure) {
  const Seconds offset = clock_offset();
  if (std::chrono::abs(offset) < kWrongClock) return;
  throw Failure(fmt::format("AWS refuses requests because this computer's clock is {} {}",
                            format_duration(std::chrono::abs(offset)), offset > 0s ? "behind" : "ahead"),
                "Set the clock.", failure.code(), failure.reaction());
}

std::string Client::perform(const Call& call) {
  constexpr Seconds kTimeForTags = 5s;
  const Instant began_at = now();
  const Instant give_up_at = began_at + options_.patience;
  Backoff backoff(200ms, 10s);
  for (bool renewed = false;;) {
    HttpResponse response = send(call);
    if (response.status == 200 && is_from_aws(response.body, call.action)) return std::move(response.body);
    const Failure failure =
        failure_from_reply(call.service + ":" + call.action, call.region, response.status, response.body);
    if (failure.reaction() == Reaction::kRenewCredentials) {
      explain_clock(failure);
      if (std::exchange(renewed, true)) throw Failure(failure);
      const std::scoped_lock lock(mutex_);
      credentials_.reset();
      continue;
    }
    const bool may_lack_tags = !call.not_yet.empty() && failure.is_denial() && now() < began_at + kTimeForTags;
    const bool passing = failure.may_pass() || may_lack_tags || has(call.not_yet, failure.code());
    if (!passing || now() >= give_up_at) throw Failure(failure);
    pause(backoff.next(), options_.cancel_check);
  }
}

Xml Client::ec2(const std::string& action, Params params, const Words& not_yet) {
  Xml reply = parse_xml(
      perform({"ec2", region(), action, {kFormHeader}, form_body(action, "2016-11-15", std::move(params)), not_yet}));
  if (reply.name.empty()) throw failure_from_reply("ec2:" + action, region(), 0, "the reply is not whole");
  return reply;
}

bool Client::may_call(const std::string& action, Params params) try {
  params["DryRun"] = "true";
  ec2(action, std::move(params));
  throw Error(fmt::format("the endpoint carried out a dry run of {}", action), "Check what it has created.");
} catch (const Failure& failure) {
  if (!is_one_of(failure.code(), {"DryRunOperation", "UnauthorizedOperation"})) throw;
  return failure.code() == "DryRunOperation";
}

Xml Client::sts(const std::string& action) {
  return parse_xml(perform({"sts", region(), action, {kFormHeader}, form_body(action, "2011-06-15", {})}));
}

std::vector<Xml> Client::describe(const std::string& action, const std::string& list, Params params) {
  std::vector<Xml> items;
  while (true) {
    const Xml page = ec2(action, params);
    append(items, page.items(list));
    if (trim(page.text("nextToken")).empty()) return items;
    params["NextToken"] = page.text("nextToken");
  }
}

std::string Client::json(const std::string& service, const std::string& region, const std::string& target,
                         std::string body) {
  const Words headers = {"Content-Type: application/x-amz-json-1.1", "X-Amz-Target: " + target};
  return perform({service, region, target.substr(target.find('.') + 1), headers, std::move(body)});
}

std::string Client::public_address() {
  const HttpRequest request{.url = environment_value("RRUN_PUBLIC_IP_URL").value_or("https://checkip.amazonaws.com/"),
                            .ca_bundle = ca_bundle(),
                            .direct_ipv4 = true,
                            .timeout = 5s};
  Backoff backoff(200ms, 1s);
  for (int attempt = 1;; ++attempt) {
    const HttpResponse response = http_.perform(request, options_.cancel_check);
    const std::string_view address = trim(response.body);
    const bool is_address =
        std::ranges::count(address, '.') == 3 && address.find_first_not_of("0123456789.") == std::string::npos;
    if (response.status == 200 && is_address) return std::string(address);
    if (attempt == 3) {
      throw Error(fmt::format("cannot find this computer's public address at {}: {}", request.url, in_quotes(address)),
                  "Give the addresses that may reach SSH with --ssh-cidr.", Error::Kind::kPassing);
    }
    pause(backoff.next(), options_.cancel_check);
  }
}

Deletion try_deleting(Client& client, const std::string& action, const Params& params, std::string_view not_found,
                      std::string_view in_use, const std::function<bool()>& exists) try {
  client.ec2(action, params);
  return Deletion::kDeleted;
} catch (const Failure& failure) {
  if (failure.is_denial() ? exists() : failure.code() != not_found && failure.code() != in_use) throw;
  return failure.code() == in_use ? Deletion::kInUse : Deletion::kNotFound;
}

void add_tags(Params& params, const Words& resource_types, const Tags& tags) {
  int block = 0;
  for (const std::string& type : resource_types) {
    params[fmt::format("TagSpecification.{}.ResourceType", ++block)] = type;
    add_tag_fields(params, fmt::format("TagSpecification.{}.", block), tags);
  }
}

Tags read_tags(const Xml& resource) {
  Tags tags;
  for (const Xml& tag : resource.items("tagSet")) tags[tag.text("key")] = tag.text("value");
  return tags;
}

void change_tags(Client& client, const std::string& resource, const Tags& tags) {
  Params params = {{"ResourceId.1", resource}};
  add_tag_fields(params, "", tags);
  client.ec2("CreateTags", params);
}

}  // namespace rrun::aws
