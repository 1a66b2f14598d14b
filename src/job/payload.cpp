#include "job/payload.hpp"

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/files.hpp"
#include "job/carried.hpp"
#include "job/command.hpp"
#include "job/env_file.hpp"
#include "text/text_file.hpp"

namespace rrun {
namespace {

constexpr std::size_t kMaxWordSize = 128 * kKiB - 1;  // what Linux lets one argument or variable have
constexpr std::size_t kMaxWordsSize = 2 * kMiB;       // and all of them together, with its usual stack

// Real tokens are long and random. That tells them from names such as hf_mistral7b and sk-learn-baseline.
struct TokenShape {
  std::string_view prefix;
  std::string_view separators;
  std::size_t least_length;
  bool (*looks_random)(std::string_view secret) = [](std::string_view) { return true; };
};

bool has_no_small_letters(std::string_view secret) { return to_upper(secret) == secret; }

// Whether something between its separators is no word.
bool has_random_part(std::string_view secret) {
  std::size_t length = 0;
  bool is_word = true;
  for (const char c : secret) {
    length = c == '-' || c == '_' ? 0 : length + 1;
    is_word = length == 0 || (is_word && c >= 'a' && c <= 'z');
    if (length >= (is_word ? 24 : 12)) return true;
  }
  return false;
}

constexpr std::array<TokenShape, 9> kTokenShapes = {{{"hf_", "", 34},
                                                     {"ghp_", "", 30},
                                                     {"gho_", "", 30},
                                                     {"github_pat_", "_", 16, has_random_part},
                                                     {"glpat-", "_-", 16},
                                                     {"wandb_v1_", "_-", 16, has_random_part},
                                                     {"sk-", "_-", 32, has_random_part},
                                                     {"AKIA", "", 16, has_no_small_letters},
                                                     {"ASIA", "", 16, has_no_small_letters}}};

std::size_t secret_length(std::string_view text, const TokenShape& shape) {
  const auto is_of_it = [&](char c) { return is_plain({&c, 1}, shape.separators); };
  return static_cast<std::size_t>(std::ranges::find_if_not(text, is_of_it) - text.begin());
}

bool starts_with_token(std::string_view text, const TokenShape& shape) {
  constexpr std::size_t kEnoughToJudge = 64;
  if (text.front() != shape.prefix.front() || !text.starts_with(shape.prefix)) return false;
  text = text.substr(shape.prefix.size(), kEnoughToJudge);
  text = text.substr(0, secret_length(text, shape));
  return text.size() >= shape.least_length && shape.looks_random(text);
}

// Here, and not when a machine has been paid for.
void check_sizes(const Payload& payload) {
  std::size_t total = 0;
  const auto count = [&](std::string_view what, std::size_t size) {
    refuse_oversized(what, size);
    total += size + 1 + sizeof(char*);
  };
  for (const std::string& word : payload.command) count("a word of the command", word.size());
  for (const auto& [name, value] : payload.variables) count(name, name.size() + 1 + value.size());
  count("the setup script", std::string_view("RRUN_SETUP=").size() + payload.setup.size());
  for (const std::string& word : payload.docker_args) refuse_oversized("an argument for Docker", word.size());
  if (total > kMaxWordsSize) {
    throw Error("the command and its variables come to more than the 2 MiB that Linux allows",
                "Pass long lists in a file instead.");
  }
}

Variables own_variables(const Job& job, const Variables& environment) {
  Variables variables;
  if (!job.env_file.empty())
    variables = parse_env_file(read_text_file(job.env_file), printable(job.env_file), environment);
  for (const auto& [name, value] : variables_in(job.env)) variables[name] = value;
  for (const std::string& name : job.secrets) {
    const auto value = secret_value(name, environment);
    if (!value) throw Error(fmt::format("the secret {} is not set", name), "Set it and launch again.");
    variables[name] = *value;
  }
  return variables;
}

Variables carried_variables(const Job& job, const Variables& environment) {
  Variables variables = variables_in(job.env);
  const std::string prefix = carried::secrets_prefix(job);
  for (const auto& [name, value] : environment) {
    if (name.starts_with(prefix)) variables[name.substr(prefix.size())] = value;
  }
  return variables;
}

}  // namespace

void refuse_oversized(std::string_view what, std::size_t size) {
  if (size > kMaxWordSize)
    throw Error(fmt::format("{} is longer than the 128 KiB that Linux allows", what), "Pass it in a file instead.");
}

Payload resolve_payload(const Job& job, const Variables& environment) {
  if (job.had_tokens)
    throw Error("the job was given a token, which rrun does not store", "Launch it again; --secret is the safer way.");
  Payload payload{
      .command = command_with_params(job), .setup = job.setup, .docker_args = job.docker_args, .notify = job.notify};
  payload.variables = environment.contains(carried::kController) ? carried_variables(job, environment)
                                                                 : own_variables(job, environment);
  check_sizes(payload);
  return payload;
}

bool is_secret(const Job& job, const std::string& name, const std::string& value) {
  return !has(job.env, fmt::format("{}={}", name, value)) || has(job.secrets, name);
}

std::optional<std::string> secret_value(const std::string& name, const Variables& environment) {
  const auto value_or = [&](const char* key, const std::string& otherwise) {
    return environment.contains(key) && !environment.at(key).empty() ? environment.at(key) : otherwise;
  };
  if (name != "HF_TOKEN") return environment.contains(name) ? std::optional(environment.at(name)) : std::nullopt;
  const std::string home = value_or("HOME", "");
  const std::string hub_home = value_or("HF_HOME", value_or("XDG_CACHE_HOME", home + "/.cache") + "/huggingface");
  std::string token = value_or("HF_TOKEN", value_or("HUGGING_FACE_HUB_TOKEN", ""));
  for (const std::string& file : {value_or("HF_TOKEN_PATH", hub_home + "/token"), home + "/.huggingface/token"}) {
    if (token.empty()) token = trim(normalise_text(read_if_any(resolve_path(file, "."), kKiB)));
  }
  return token.empty() ? std::nullopt : std::optional(token);
}

std::string mask_tokens(std::string_view text) {
  std::string masked;
  while (!text.empty()) {
    const bool at_word_start = masked.empty() || !is_plain({&masked.back(), 1}, "");
    const auto* shape = std::ranges::find_if(
        kTokenShapes, [&](const TokenShape& candidate) { return at_word_start && starts_with_token(text, candidate); });
    if (shape == kTokenShapes.end()) {
      masked += text.front();
      text.remove_prefix(1);
    } else {
      masked.append(shape->prefix).append("****");
      text.remove_prefix(shape->prefix.size());
      text.remove_prefix(secret_length(text, *shape));
    }
  }
  return masked;
}

std::string mask_secrets(std::string_view text) {
  std::string masked = mask_tokens(text);
  for (const std::string_view hook : {"://hooks.slack.com/", "://discord.com/api/webhooks/", "://ntfy.sh/"}) {
    for (auto at = masked.find(hook); at != std::string::npos; at = masked.find(hook, at)) {
      at += hook.size();
      masked.replace(at, masked.find_first_of(" \t\r\n\"',]", at) - at, "****");
    }
  }
  for (auto at = masked.find("://"); at != std::string::npos; at = masked.find("://", at + 1)) {
    const std::string_view rest = std::string_view(masked).substr(at + 3, kKiB);
    const auto length = rest.substr(0, rest.find_first_of("/ \t\n\"'")).rfind('@');
    if (length == std::string_view::npos ||
        (rest.find(':') > length && std::string_view(masked).substr(0, at).ends_with("ssh")))
      continue;
    const auto kept = rest.find(':') < length ? rest.find(':') + 1 : 0;  // a user alone may be a token
    masked.replace(at + 3 + kept, length - kept, "****");
  }
  return masked;
}

Job without_tokens(Job job) {
  const auto mask = [&job](std::string& text) {
    const std::string original = std::exchange(text, mask_tokens(text));
    job.had_tokens = job.had_tokens || original != text;
  };
  for (Words* words : {&job.command, &job.params, &job.env, &job.docker_args}) std::ranges::for_each(*words, mask);
  mask(job.script);
  mask(job.setup);
  job.notify.clear();
  return job;
}

std::string describe_command(const Job& job) {
  const Words words = command_with_params(job);
  if (!job.has_command()) return mask_secrets(trim("(the image's command) " + shell_join(words)));
  return mask_secrets(job.script.empty() ? shell_join(words) : trim(words.back()));
}

}  // namespace rrun
