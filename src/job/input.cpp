#include "job/input.hpp"

#include "base/environment.hpp"
#include "base/error.hpp"

namespace rrun {

Input parse_input(const std::string& text) {
  const Assignment pair = split_assignment(text);
  if (!pair.value || pair.value->empty() || !is_plain(pair.name, "_-")) {
    throw Error(fmt::format("{} is not an input", in_quotes(text)),
                "Write NAME=PATH, NAME=host:PATH, NAME=s3://BUCKET/PREFIX or NAME=run:RUN.");
  }
  Input input{to_upper(replace_all(pair.name, "-", "_")), Input::Kind::kLocal, *pair.value};
  if (input.location.starts_with("s3://")) input.kind = Input::Kind::kS3;
  if (input.location.starts_with("host:")) input.kind = Input::Kind::kHost;
  if (input.location.starts_with("run:")) input.kind = Input::Kind::kRun;
  if (input.kind == Input::Kind::kHost || input.kind == Input::Kind::kRun)
    input.location.erase(0, input.location.find(':') + 1);
  return input;
}

std::string checked_input(const std::string& text, const std::filesystem::path& relative_to) {
  const Input input = parse_input(text);
  if (input.kind == Input::Kind::kS3) return input.name + "=" + checked_s3_url(input.location);
  if (input.location.empty())
    throw Error(fmt::format("{} names nothing after the colon", in_quotes(text)), "Complete it.");
  if (input.kind != Input::Kind::kLocal) return text;
  const std::filesystem::path path = resolve_path(input.location, relative_to);
  if (std::error_code unreadable; !std::filesystem::exists(path, unreadable)) {
    throw Error(fmt::format("there is no {}", printable(path.native())),
                contains(input.location, "://") ? "The only URLs are s3://BUCKET/PREFIX."
                                                : "Check the path. For one on the machine itself, write host:PATH.");
  }
  return input.name + "=" + path.native();
}

std::string place_in_source(const Job& job, const Input& input) {
  if (job.source.empty() || input.kind != Input::Kind::kLocal) return {};
  std::string inside = std::filesystem::path(input.location).lexically_relative(job.source);
  const bool is_outside = inside == "." || (inside + "/").starts_with("../");
  return is_outside || inside.starts_with(kDefaultResultsFolder) ? "" : inside;
}

std::string checked_s3_url(const std::string& text) {
  constexpr std::string_view kScheme = "s3://";
  const std::string rest = text.starts_with(kScheme) ? text.substr(kScheme.size()) : "";
  if (!is_plain(rest.substr(0, rest.find('/')), "._-") || printable(text) != text)
    throw Error(fmt::format("{} is not a place in S3", in_quotes(text)), "Write s3://BUCKET or s3://BUCKET/PREFIX.");
  return text.substr(0, text.find_last_not_of('/') + 1);
}

}  // namespace rrun
