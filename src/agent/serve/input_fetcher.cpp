#include "agent/serve/input_fetcher.hpp"

#include "agent/ec2/disks.hpp"
#include "base/files.hpp"
#include "base/hash.hpp"
#include "base/units.hpp"
#include "store/s3.hpp"

namespace rrun::agent {

namespace {

const char* cure_for_s3(bool may_install) { return may_install ? kCheckS3Role : kCheckS3OnHost; }

// A URL names one object, or all under a prefix. What an earlier run has fetched is brought up to date.
fs::path download(const RunFolder& folder, bool may_install, const std::string& url, const CancelCheck& cancel_check) {
  require_s3_client(may_install, cancel_check);
  const fs::path slot = input_pool(folder, data_folder(folder, may_install), url).take();
  const std::string action = "read " + url + " on the machine";
  if (const auto version = s3_object_version(url, cancel_check)) {
    fs::path file = slot / "object" / (is_safe_path(name_of(url)) ? name_of(url) : "data");
    if (path_exists(file) && try_read_file(slot / "version", kKiB) == version) return file;
    fs::create_directories(file.parent_path());
    run_s3({"cp", url, file}, action, cure_for_s3(may_install), cancel_check);
    write_file_atomically(slot / "version", *version);
    return file;
  }
  fs::path tree = slot / "tree";
  fs::create_directories(tree);
  run_s3({"sync", url + "/", tree, "--delete", "--exact-timestamps"}, action, cure_for_s3(may_install), cancel_check);
  if (fs::is_empty(tree)) throw Error(fmt::format("there is nothing at {}", url), cure_for_s3(may_install));
  return tree;
}

}  // namespace

FolderPool input_pool(const RunFolder& folder, const fs::path& data, const std::string& origin) {
  const fs::path own = data / "inputs" / content_hash(origin);
  for (const fs::path& other : items_in(own.parent_path())) {
    if (other != own) FolderPool(other, folder).remove_unused(7 * 24h);
  }
  return {own, folder};
}

Variables fetch_inputs(const RunFolder& folder, bool may_install, const wire::Prepare& request,
                       const CancelCheck& cancel_check) {
  if (!request.store.empty()) {
    require_s3_client(may_install, cancel_check);
    const fs::path probe = folder.root / "launched";
    write_file_atomically(probe, to_iso8601(now()) + "\n");
    run_s3({"cp", probe, request.store + "/launched"}, "write to " + request.store + " from the machine",
           cure_for_s3(may_install), cancel_check);
  }
  Variables paths;
  for (const auto& [name, location] : request.inputs) {
    paths[name] = location.starts_with("s3://") ? download(folder, may_install, location, cancel_check)
                                                : resolve_path(location, home_folder());
    if (std::error_code unreadable; !fs::exists(paths[name], unreadable)) {
      throw Error(fmt::format("the machine has no {}, which is the input {}", printable(paths[name]), name),
                  "Check the path.");
    }
  }
  return paths;
}

}  // namespace rrun::agent
