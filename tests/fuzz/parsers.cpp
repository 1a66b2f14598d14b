// libFuzzer's entry to every parser that this project has written. FUZZ_TARGET chooses one; see scripts/fuzz.
// A parser may refuse its input with an `Error`. Any other exception, and any sanitizer report, is a finding.

#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <map>

#include "accel/diagnosis.hpp"
#include "accel/usage.hpp"
#include "accel/vendor.hpp"
#include "agent/container/image_pull.hpp"
#include "agent/slurm/apptainer.hpp"
#include "agent/slurm/scheduler.hpp"
#include "agent/slurm/verdict.hpp"
#include "analysis/samples.hpp"
#include "base/codec.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "job/command.hpp"
#include "job/env_file.hpp"
#include "job/input.hpp"
#include "job/payload.hpp"
#include "job/shell_outline.hpp"
#include "ledger/events.hpp"
#include "ledger/record_codec.hpp"
#include "metrics/halving.hpp"
#include "metrics/journal.hpp"
#include "metrics/reader.hpp"
#include "project/declaration.hpp"
#include "project/project_plan.hpp"
#include "request/job_file.hpp"
#include "request/placeholders.hpp"
#include "request/request.hpp"
#include "request/series.hpp"
#include "store/stored_run.hpp"
#include "supervise/steps/explanation.hpp"
#include "sync/batch.hpp"
#include "sync/git_listing.hpp"
#include "sync/manifest.hpp"
#include "sync/selection.hpp"
#include "target/built_in/built_in.hpp"
#include "target/ec2/api/credentials.hpp"
#include "target/ec2/api/failure.hpp"
#include "target/ec2/api/profile.hpp"
#include "target/ec2/api/xml.hpp"
#include "target/slurm/booking.hpp"
#include "text/text_file.hpp"
#include "transfer/registry_login.hpp"
#include "wire/channel.hpp"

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

// The first line answers the first question, and the rest any further ones.
void measure_with_every_tool(Input text) {
  for (const Vendor& vendor : all_vendors()) {
    const std::size_t cut = std::min(text.find('\n'), text.size());
    int asked = 0;
    measure_devices(vendor.id, [&](const Words&) {
      return Finished{0, asked++ == 0 && vendor.id == "neuron" ? text.substr(0, cut) : text};
    });
  }
}

// The folder that holds only this file, for the readers that take a path.
fs::path folder_with(const std::string& name, Input content) {
  static const TemporaryFolder kScratch;
  fs::path folder = kScratch.path() / name;
  fs::create_directory(folder);
  std::ofstream(folder / name, std::ios::binary) << content;
  return folder;
}

void plan_job_file(Input text) {
  const Settings settings = parse_job_file(text, "rrun.yaml", "/project");
  if (!build_series(settings, "/project")) describe_command(build_request(settings, "/project").job);
}

void read_as_script(Input text) {
  if (outline_of(text).end_of_last_word > text.size()) std::abort();
  const Job job{.script = text, .params = {"lr=1"}};
  if (can_take_params(job)) command_with_params(job);
  fill_placeholders(text, {{"a", "1"}, {"b", "x 'y"}}, Reading::kScript);
}

// What has been taken is written again, and must then be read as the library's own reader reads it.
void read_as_cbor(Input bytes) {
  const std::string written = to_cbor(parse_cbor(bytes));
  try {
    if (to_cbor(parse_cbor(written)) != to_cbor(Json::from_cbor(written))) std::abort();
  } catch (const Error&) {
    std::abort();
  }
}

// As JSON text, in which the fuzzer finds the fields sooner. Other targets damage CBOR itself.
void read_as_every_record(Input text) {
  const Json fields = parse_json(text);
  if (!fields.is_object()) return;
  const std::string record = to_cbor(fields);
  if (fields.contains("target")) {
    encode_record(decode_machine(record));
  } else if (fields.contains("number")) {
    encode_record(decode_member(record));
  } else {
    encode_record(decode_run(record));
  }
}

void read_as_every_declaration(Input text) {
  // toml++'s test for white space calls many other characters unreachable. It answers rightly, but UBSan stops there.
  if (std::ranges::any_of(normalise_text(text), [](unsigned char byte) { return byte > 0x7F; })) return;
  for (const char* name :
       {"pyproject.toml", "uv.lock", "poetry.lock", "pixi.lock", "environment.yml", "requirements.txt", "a.py"}) {
    const fs::path folder = folder_with(name, text);
    if (!path_exists(folder / "pyproject.toml")) std::ofstream(folder / "pyproject.toml") << "[project]\n";
    try {
      read_declaration(folder / name, folder);
    } catch (const Error&) {
      // The next kind may take it.
    }
  }
}

void read_aws_reply(Input text) {
  if (aws::parse_xml(text).number("a/b") < 0) std::abort();
  aws::failure_from_reply("ec2:RunInstances", "us-east-1", 400, text);
}

// Without PATH no credential helper, which the input may name, can start.
void read_docker_config(Input text) {
  ::setenv("PATH", "/nowhere", 1);
  ::setenv("DOCKER_CONFIG", folder_with("config.json", text).c_str(), 1);
  wire::Pull pull{.image = "registry.test/image"};
  add_registry_login(pull, {}, {});
}

const std::map<std::string, void (*)(Input)>& targets() {
  static const std::map<std::string, void (*)(Input)> kTargets = {
      {"job-file", [](Input text) { parse_job_file(normalise_text(text), "rrun.yaml", "/"); }},
      {"config-file",
       [](Input text) { with_named_target(parse_config_file(normalise_text(text), "config.yaml", "/")); }},
      {"declaration", read_as_every_declaration},
      {"dockerfile", [](Input text) { first_base_image(text); }},
      {"lack", [](Input text) { what_was_lacked(mask_secrets(text)); }},
      {"env-file", [](Input text) { parse_env_file(normalise_text(text), ".env", {}); }},
      {"aws-config", [](Input text) { aws::parse_config_file(text, "config"); }},
      {"ignore-rules", [](Input text) { rules_inside(parse_ignore_rules(text), "a/b"); }},
      {"cbor", read_as_cbor},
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
      {"series", plan_job_file},
      {"script", read_as_script},
      {"command", [](Input text) { may_run_its_input(split(text, ' ')); }},
      {"input", [](Input text) { checked_input(text, "/project"); }},
      {"duration", [](Input text) { format_duration(parse_duration(text)); }},
      {"size", [](Input text) { parse_gibibytes(text); }},
      {"target", [](Input text) { backend_for(text).checked_target(std::string(text)); }},
      {"words", [](Input text) { params_to_arguments(shell_split(mask_tokens(text))); }},
      {"status-tool", read_as_every_status_tool},
      {"sinfo", [](Input text) { slurm::book({.devices = 1}, {.cluster = text}); }},
      {"squeue", [](Input text) { agent::slurm::parse_queue(text); }},
      {"slurm-log", [](Input text) { agent::slurm::end_by_slurm({.tries = 1}, "1", "", text); }},
      {"runscript", [](Input text) { agent::slurm::image_in_runscript(text); }},
      {"device-usage", measure_with_every_tool},
      {"diagnosis", [](Input text) { diagnose(text, 1, false); }},
      {"pull-output", [](Input text) { agent::explain_pull_failure("image", text); }},
      {"trainer-state", [](Input text) { read_curves(metric_files_in(folder_with("trainer_state.json", text))); }},
      {"metric-lines", [](Input text) { read_curves(metric_files_in(folder_with("metrics.jsonl", text))); }},
      {"metric-table", [](Input text) { read_curves(metric_files_in(folder_with("metrics.csv", text))); }},
      {"metric-events", [](Input bytes) { read_curves(metric_files_in(folder_with("events.out.tfevents.1", bytes))); }},
      {"metric-journal",
       [](Input text) { showing_of(curves_in_journal(folder_with("journal", text) / "journal"), {}); }},
      {"event", [](Input text) { parse_event(text); }},
      {"samples", [](Input text) { usage_totals(folder_with("samples", text) / "samples"); }},
      {"record", read_as_every_record},
      {"shared", [](Input bytes) { decode_dossier(decode_shared_record(bytes).dossier); }},
      {"aws-reply", read_aws_reply},
      {"aws-helper", [](Input text) { aws::parse_helper_output(text, "helper"); }},
      {"docker-config", read_docker_config},
  };
  return kTargets;
}

}  // namespace
}  // namespace rrun

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  rrun::use_backends(rrun::built_in_backends());
  return 0;
}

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
