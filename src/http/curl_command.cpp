#include "http/curl_command.hpp"

#include <fmt/format.h>

#include <ctime>
#include <future>

#include "base/process.hpp"
#include "base/units.hpp"

namespace rrun {
namespace {

// It goes through a pipe, since anyone can read a command line.
std::string config_for(const HttpRequest& request) {
  std::string config;
  const auto set = [&config](std::string_view key, const std::string& value) {
    if (value.empty()) return;
    const std::string escaped = replace_all(replace_all(replace_all(value, "\\", "\\\\"), "\"", "\\\""), "\n", "\\n");
    config += fmt::format("{} = \"{}\"\n", key, escaped);
  };
  set("url", request.url);
  set("request", request.method);
  set("data-raw", request.body.value_or(""));
  set("cacert", request.ca_bundle);
  set("max-time", fmt::format("{:.3f}", request.timeout.count()));
  for (const std::string& header : request.headers) set("header", header);
  if (request.direct_ipv4) config += "ipv4\nnoproxy = *\n";
  if (request.signing_scope.empty()) return config;
  set("aws-sigv4", "aws:amz:" + request.signing_scope);
  set("user", request.key_id + ":" + request.secret_key);
  return config;
}

std::optional<Instant> parse_http_date(const std::string& text) {
  std::tm time{};
  if (::strptime(text.c_str(), "%a, %d %b %Y %T", &time) == nullptr) return std::nullopt;
  return Instant(Seconds(static_cast<double>(::timegm(&time))));
}

}  // namespace

HttpResponse perform_with_curl(const HttpRequest& request, const Variables& environment,
                               const CancelCheck& cancel_check) {
  Pipe config = make_pipe();
  const auto writing =
      std::async(std::launch::async, [text = config_for(request), end = std::move(config.write_end)]() mutable {
        write_all(std::exchange(end, {}).get(), text, "a pipe");
      });
  const Fd input = std::move(config.read_end);  // closed first, which ends the writing
  const Words words = {"curl",
                       "--disable",
                       "--silent",
                       "--show-error",
                       "--globoff",
                       "--proto",
                       "=http,https",
                       "--user-agent",
                       "rrun",
                       "--connect-timeout",
                       "10",
                       "--write-out",
                       "\n%{http_code} %header{date}",
                       "--config",
                       "-"};
  const Finished run = run_to_end({words, "/", environment}, request.timeout + 5s, cancel_check, input.get());
  const auto last_line = run.output.rfind('\n');
  if (!run.ok() || last_line == std::string::npos) return {.body = last_lines(run.errors, 1)};
  const std::string facts = run.output.substr(last_line + 1);
  return {static_cast<long>(parse_number(facts.substr(0, 3)).value_or(0)), run.output.substr(0, last_line),
          parse_http_date(facts.substr(facts.find(' ') + 1))};
}

}  // namespace rrun
