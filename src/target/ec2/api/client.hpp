#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "http/http.hpp"
#include "target/ec2/api/credentials.hpp"
#include "target/ec2/api/failure.hpp"
#include "target/ec2/api/xml.hpp"

namespace rrun::aws {

// The fields of a request in EC2's flat form, such as Filter.1.Value.1. Sorted, so a repeat is the same bytes.
using Params = std::map<std::string, std::string>;
using Filters = std::map<std::string, Words>;

Params with_filters(const Filters& filters, Params params = {});

struct ClientOptions {
  std::string region;      // empty: the configured one
  std::string profile;     // empty: the usual chain
  Seconds patience = 20s;  // how long a call is retried
  CancelCheck cancel_check;
};

// Signed calls to one region, retried as their errors deserve. Throws `Failure`. Any thread may use it.
class Client {
 public:
  explicit Client(ClientOptions options);

  [[nodiscard]] const std::string& region() const { return options_.region; }
  [[nodiscard]] const CancelCheck& cancel_check() const { return options_.cancel_check; }

  // The profile under which a later command finds the same identity. Empty if keys came from the environment.
  [[nodiscard]] std::string lasting_profile() const;

  // AWS's clock minus ours, as of the last answer.
  Seconds clock_offset();

  // `not_yet` are error codes to retry too, because a new resource takes a while to be seen everywhere. So do its tags,
  // and such a call is therefore also retried for a few seconds if a policy denies it.
  Xml ec2(const std::string& action, Params params, const Words& not_yet = {});
  // Whether this identity may make the call. It says nothing about quota or capacity.
  bool may_call(const std::string& action, Params params);

  Xml sts(const std::string& action);

  // The items under `list` on every page of a Describe call. A page may be empty and still have a successor.
  std::vector<Xml> describe(const std::string& action, const std::string& list, Params params);

  // A call to a JSON service. `target` is like "AmazonSSM.GetParameter".
  std::string json(const std::string& service, const std::string& region, const std::string& target, std::string body);

  // The address that this computer has on the internet.
  std::string public_address();

 private:
  struct Call;
  std::string perform(const Call& call);
  HttpResponse send(const Call& call);
  [[nodiscard]] std::string ca_bundle() const;
  Credentials credentials();
  void explain_clock(const Failure& failure);

  ClientOptions options_;
  Profile profile_;
  Http http_;
  std::mutex mutex_;
  std::optional<Credentials> credentials_;
  Instant resolved_at_;
  Seconds clock_offset_{0};
};

enum class Deletion { kDeleted, kNotFound, kInUse };

// `exists` is asked if the call is denied; see `Failure::is_denial`.
Deletion try_deleting(Client& client, const std::string& action, const Params& params, std::string_view not_found,
                      std::string_view in_use, const std::function<bool()>& exists);

using Tags = std::map<std::string, std::string>;

// Adds tags to a creating call, which makes resource and tags appear together or not at all.
void add_tags(Params& params, const Words& resource_types, const Tags& tags);

void change_tags(Client& client, const std::string& resource, const Tags& tags);
Tags read_tags(const Xml& resource);

}  // namespace rrun::aws
