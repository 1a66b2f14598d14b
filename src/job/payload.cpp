#include "job/payload.hpp"

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/shell.hpp"
#include "job/env_file.hpp"
#include "job/params.hpp"
#include "job/text_file.hpp"

namespace rrun {
namespace {

constexpr std::size_t kMaxWordSize = 128 * kKiB - 1;  // what Linux lets one argument or variable have

struct TokenShape {
  std::string_view prefix;
  std::string_view extra_characters;
  std::size_t least_length;
};

constexpr std::array<TokenShape, 9> kTokenShapes = {{{"hf_", "", 8},
                                                     {"ghp_", "", 16},
                                                     {"gho_", "", 16},
                                                     {"github_pat_", "_", 16},
                                                     {"glpat-", "_-", 16},
                                                     {"wandb_v1_", "_-", 16},
                                                     {"sk-", "_-", 32},
                                                     {"AKIA", "", 16},
                                                     {"ASIA", "", 16}}};

// The length of the secret part, if `text` starts with a token of this shape. Words such as hf_datasets are none.
std::size_t token_length(std::string_view text, const TokenShape& shape) {
  if (!text.starts_with(shape.prefix)) return 0;
  text.remove_prefix(shape.prefix.size());
  std::size_t length = 0;
  while (is_plain(text.substr(length, 1), shape.extra_characters)) ++length;
  const bool is_word = length < 16 && text.find_first_not_of("abcdefghijklmnopqrstuvwxyz") >= length;
  return length < shape.least_length || is_word ? 0 : length;
}

Words command_words(const Job& job) {
  const Words arguments = params_to_arguments(job.params);
  if (job.script.empty()) {
    Words words = job.command;
    append(words, arguments);
    return words;
  }
  return {"sh", "-c", arguments.empty() ? job.script : fmt::format("{} {}", trim(job.script), shell_join(arguments))};
}

void refuse_oversized(std::string_view what, std::size_t size) {
  if (size > kMaxWordSize) {
    throw Error(fmt::format("{} is longer than the 128 KiB that Linux allows", what), "Pass it in a file instead.");
  }
}

}  // namespace

Payload resolve_payload(const Job& job, const Variables& environment) {
  if (job.had_tokens) {
    throw Error("the job was given a token, which rrun does not store", "Launch it again; --secret is the safer way.");
  }
  Payload payload{.command = command_words(job), .setup = job.setup, .docker_args = job.docker_args};
  if (!job.env_file.empty()) {
    payload.variables = parse_env_file(read_text_file(job.env_file), printable(job.env_file), environment);
  }
  for (const std::string& text : job.env) {
    const Assignment variable = split_assignment(text);
    payload.variables[variable.name] = variable.value.value_or("");
  }
  for (const std::string& name : job.secrets) {
    const auto value = secret_value(name, environment);
    if (!value) throw Error(fmt::format("the secret {} is not set", name), "Set it and launch again.");
    payload.variables[name] = *value;
  }
  for (const std::string& word : payload.command) refuse_oversized("a word of the command", word.size());
  for (const auto& [name, value] : payload.variables) refuse_oversized(name, name.size() + 1 + value.size());
  return payload;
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
    if (token.empty()) token = trim(normalise_text(try_read_file(resolve_path(file, "."), kKiB).value_or("")));
  }
  return token.empty() ? std::nullopt : std::optional(token);
}

std::string mask_tokens(std::string_view text) {
  std::string masked;
  while (!text.empty()) {
    const bool at_word_start = masked.empty() || !is_plain({&masked.back(), 1}, "");
    const auto* shape = std::ranges::find_if(
        kTokenShapes, [&](const TokenShape& candidate) { return at_word_start && token_length(text, candidate) > 0; });
    if (shape == kTokenShapes.end()) {
      masked += text.front();
      text.remove_prefix(1);
    } else {
      masked.append(shape->prefix).append("****");
      text.remove_prefix(shape->prefix.size() + token_length(text, *shape));
    }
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
  return job;
}

std::string describe_command(const Job& job) {
  const Words words = command_words(job);
  return mask_tokens(job.script.empty() ? shell_join(words) : trim(words.back()));
}

}  // namespace rrun
