#include "notice/notice.hpp"

#include <cmath>

#include "base/codec.hpp"
#include "base/units.hpp"

namespace rrun {
namespace {

constexpr std::size_t kMostMetricsInText = 6;
constexpr std::size_t kLongestReason = 400;
constexpr std::size_t kLongestDiscordText = 2000;

std::string host_of(const std::string& url) {
  std::string place = url.substr(url.find("://") + 3);
  place.resize(std::min(place.size(), place.find_first_of("/?#")));
  place.erase(0, place.rfind('@') + 1);
  return to_lower(place.substr(0, place.ends_with(']') ? place.size() : place.rfind(':')));
}

// The metrics come last, where a service that cuts the text loses least.
std::string text_of(const Notice& notice) {
  Words lines = {fmt::format("{} ({}) {}", printable(notice.name), notice.run, printable(notice.headline))};
  if (notice.cost_usd > 0.0) lines.push_back("Estimated cost: " + format_usd(*notice.cost_usd));
  lines.push_back("Next: " + notice.next);
  Words metrics;
  for (const auto& [name, value] : notice.metrics) {
    if (!is_side_metric(name) && metrics.size() < kMostMetricsInText)
      metrics.push_back(fmt::format("{} {:.4g}", printable(name), value));
  }
  if (!metrics.empty()) lines.push_back("Last metrics: " + join(metrics, ", "));
  return join(lines, "\n");
}

OrderedJson for_slack(const Notice& notice) {
  const std::string text =
      replace_all(replace_all(replace_all(text_of(notice), "&", "&amp;"), "<", "&lt;"), ">", "&gt;");
  return {{"text", text}, {"mrkdwn", false}};
}

OrderedJson for_discord(const Notice& notice) {
  std::string text;
  for (const char c : text_of(notice))
    text += contains("\\*_~`|<>[]#", {&c, 1}) ? std::string{'\\', c} : std::string{c};
  return {{"content", text.substr(0, kLongestDiscordText)}, {"allowed_mentions", {{"parse", OrderedJson::array()}}}};
}

OrderedJson for_programs(const Notice& notice) {
  const OrderedJson cost = notice.cost_usd ? OrderedJson(std::round(*notice.cost_usd * 1e6) / 1e6) : OrderedJson();
  return {{"event", notice.event},         {"run", notice.run}, {"name", notice.name},       {"state", notice.state},
          {"exit_code", notice.exit_code}, {"cost_usd", cost},  {"metrics", notice.metrics}, {"next", notice.next},
          {"text", text_of(notice)}};
}

}  // namespace

std::string ending_headline(const std::string& state, std::optional<int> exit_code, const std::string& why) {
  const std::string outcome = state == "limit"                 ? "was ended by a limit"
                              : state == "failed" && exit_code ? fmt::format("failed with status {}", *exit_code)
                              : is_one_of(state, {"cancelled", "lost"}) ? "was " + state
                                                                        : state;
  return why.empty() ? outcome
                     : fmt::format("{}: {}", outcome, why.substr(0, std::min(why.find('\n'), kLongestReason)));
}

Post post_for(const std::string& url, const Notice& notice) {
  const std::string host = host_of(url);
  if (host.starts_with("ntfy.")) return {"text/plain; charset=utf-8", text_of(notice)};
  const bool is_discord = ("." + host).ends_with(".discord.com") || ("." + host).ends_with(".discordapp.com");
  const bool is_slack =
      is_one_of(host, {"hooks.slack.com", "hooks.slack-gov.com"}) || (is_discord && url.ends_with("/slack"));
  return {"application/json", to_json_text(is_slack     ? for_slack(notice)
                                           : is_discord ? for_discord(notice)
                                                        : for_programs(notice))};
}

std::string deliver(const std::string& url, const Notice& notice,
                    const std::function<HttpResponse(const HttpRequest&)>& perform) {
  constexpr int kTries = 3;
  const Post post = post_for(url, notice);
  const HttpRequest request{
      .url = url, .headers = {"Content-Type: " + post.content_type}, .body = post.body, .timeout = 10s};
  long status = perform(request).status;
  for (int tries = 1; tries < kTries && (status == 0 || status == 429 || status >= 500); ++tries) {
    pause(tries * 1s);
    status = perform(request).status;
  }
  if (status / 100 == 2) return {};
  return fmt::format("--notify could not post to {}: {}", printable(host_of(url)),
                     status == 0 ? "it does not answer" : fmt::format("it answers {}", status));
}

}  // namespace rrun
