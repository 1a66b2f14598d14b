#include "store/stored_run.hpp"

#include "sync/manifest.hpp"
#include "wire/messages_codec.hpp"

namespace rrun {

std::string encode_stored_run(const StoredRun& run) {
  return to_cbor({{"attempt", run.attempt},
                  {"job", run.job},
                  {"results", pack_manifest(run.results)},
                  {"spares", run.spares},
                  {"unfinished", run.unfinished}});
}

void name_keys(SharedRecord& it, Keys& key) {
  key("dossier", it.dossier);
  key("job", it.job);
  key("written_at", it.written_at);
}

std::string encode_shared_record(const SharedRecord& record) { return to_cbor(record); }

SharedRecord decode_shared_record(std::string_view bytes) { return from_cbor<SharedRecord>(bytes); }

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

}  // namespace rrun
