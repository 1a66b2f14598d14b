#include "store/stored_run.hpp"

#include "sync/manifest_file.hpp"
#include "wire/messages_codec.hpp"

namespace rrun {

namespace {

// The CLI has one exit status for all that can go wrong with a transfer.
Error::Kind kind_of_failure(const std::string& said) {
  if (contains_any(said, {"ExpiredToken", "has expired", "(400) when calling the HeadObject"}))
    return Error::Kind::kCredentials;
  const bool may_pass = contains_any(said, {"Could not connect", "timeout on endpoint", "Connection was closed",
                                            "SlowDown", "(500)", "(503)", "InternalError", "ServiceUnavailable"});
  return may_pass ? Error::Kind::kPassing : Error::Kind::kLasting;
}

}  // namespace

std::string encode_stored_run(const StoredRun& run) {
  return to_cbor({{"attempt", run.attempt},
                  {"job", run.job},
                  {"results", pack_manifest(run.results)},
                  {"spares", run.spares},
                  {"unfinished", run.unfinished}});
}

StoredRun decode_stored_run(std::string_view bytes) try {
  const Json fields = parse_cbor(bytes);
  StoredRun run;
  fields.at("attempt").get_to(run.attempt);
  fields.at("job").get_to(run.job);
  unpack_manifest(fields.at("results").get<std::string>(), run.results);
  run.spares = fields.value("spares", Words());
  run.unfinished = fields.value("unfinished", Words());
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
              run.status == 127 ? "Install the AWS CLI version 2." : cure, kind_of_failure(run.errors));
}

}  // namespace rrun
