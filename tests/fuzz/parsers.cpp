// libFuzzer's entry to every parser that this project has written. FUZZ_TARGET chooses one; see scripts/fuzz.
// A parser may refuse its input with an `Error`. Any other exception, and any sanitizer report, is a finding.

#include <cstdint>
#include <cstdlib>
#include <map>

#include "accel/vendor.hpp"
#include "aws/profile.hpp"
#include "base/error.hpp"
#include "base/shell.hpp"
#include "base/units.hpp"
#include "job/env_file.hpp"
#include "job/job_file.hpp"
#include "job/matrix.hpp"
#include "job/params.hpp"
#include "job/payload.hpp"
#include "job/target.hpp"
#include "job/text_file.hpp"
#include "sync/git_listing.hpp"
#include "sync/manifest_file.hpp"
#include "sync/selection.hpp"
#include "sync/unpacker.hpp"
#include "wire/frame.hpp"
#include "wire/store.hpp"

namespace rrun {
namespace {

using Input = const std::string&;

void read_any_frame(std::string_view bytes) {
  const wire::Message message = wire::read_frame([&](std::size_t count) {
    if (count > bytes.size()) throw Error("cut short");
    return std::string(std::exchange(bytes, bytes.substr(count)).substr(0, count));
  });
  if (const auto* batch = std::get_if<Batch>(&message)) for_each_piece(*batch, [](const Piece&, std::string_view) {});
}

void read_as_every_status_tool(Input text) {
  for (const Vendor& vendor : all_vendors()) {
    const Inventory machine = vendor.survey([&](const Words&) { return Finished{0, text}; });
    vendor.choose_image(machine, "x86_64");
    if (vendor.explain_misfit != nullptr) vendor.explain_misfit(machine, text);
  }
}

const std::map<std::string, void (*)(Input)>& targets() {
  static const std::map<std::string, void (*)(Input)> kTargets = {
      {"job-file", [](Input text) { parse_job_file(normalise_text(text), "rrun.yaml", "/"); }},
      {"env-file", [](Input text) { parse_env_file(normalise_text(text), ".env", {}); }},
      {"aws-config", [](Input text) { aws::parse_config_file(text, "config"); }},
      {"ignore-rules", [](Input text) { rules_inside(parse_ignore_rules(text), "a/b"); }},
      {"frame", [](Input bytes) { read_any_frame(bytes); }},
      {"message",
       [](Input bytes) {
         wire::decode({bytes, ""});
       }},
      {"manifest",
       [](Input bytes) {
         Manifest manifest;
         unpack_manifest(bytes, manifest);
       }},
      {"stored-run", [](Input bytes) { decode_stored_run(bytes); }},
      {"matrix",
       [](Input text) {
         for (const Words& params : combinations(parse_matrix(split(text, '\n')), 20))
           substitute({{"script", text}}, params);
       }},
      {"duration", [](Input text) { format_duration(parse_duration(text)); }},
      {"size", [](Input text) { parse_gibibytes(text); }},
      {"target", [](Input text) { parse_target(text); }},
      {"words", [](Input text) { params_to_arguments(shell_split(mask_tokens(text))); }},
      {"status-tool", [](Input text) { read_as_every_status_tool(text); }},
  };
  return kTargets;
}

}  // namespace
}  // namespace rrun

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const auto kTarget = rrun::targets().at(rrun::environment_value("FUZZ_TARGET").value_or(""));
  try {
    kTarget({data, data + size});
  } catch (const rrun::Error&) {
    // A refusal.
  }
  return 0;
}
