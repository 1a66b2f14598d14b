#include "wire/store.hpp"

#include "sync/manifest_file.hpp"
#include "wire/messages_codec.hpp"

namespace rrun {

std::string encode_stored_run(const StoredRun& run) {
  return to_cbor({{"attempt", run.attempt}, {"job", run.job}, {"results", pack_manifest(run.results)}});
}

StoredRun decode_stored_run(std::string_view bytes) try {
  const Json fields = parse_cbor(bytes);
  StoredRun run;
  fields.at("attempt").get_to(run.attempt);
  fields.at("job").get_to(run.job);
  unpack_manifest(fields.at("results").get<std::string>(), run.results);
  return run;
} catch (const Json::exception& error) {
  throw Error(fmt::format("damaged data: {}", error.what()));
}

void run_aws_s3(const Words& arguments, const std::string& action, const std::string& cure,
                const Checkpoint& checkpoint) {
  Words words = {"aws", "s3"};
  append(words, arguments);
  words.emplace_back("--only-show-errors");
  const Finished run = run_to_end({words}, 24h, checkpoint);
  if (run.ok()) return;
  throw Error(fmt::format("cannot {}: {}", action, last_lines(run.errors, 2)),
              run.status == 127 ? "Install the AWS CLI version 2." : cure);
}

}  // namespace rrun
