#include "agent/serve/input_fetcher.hpp"

#include "agent/ec2/data_disk.hpp"
#include "base/files.hpp"
#include "base/hash.hpp"
#include "base/units.hpp"
#include "store/stored_run.hpp"

namespace rrun::agent {
namespace {

constexpr const char* kInstallAwsCli = R"(
export DEBIAN_FRONTEND=noninteractive
snap wait system seed.loaded && snap install aws-cli --classic && ln -sf /snap/bin/aws /usr/local/bin/aws && exit
if command -v apt-get; then
  apt-get update -qq && apt-get install -y -qq -o DPkg::Lock::Timeout=300 awscli
else
  dnf install -y -q awscli-2 || yum install -y -q awscli
fi)";

}  // namespace

Shelves input_shelves(const RunFolder& folder, const fs::path& data, const std::string& origin) {
  const fs::path own = data / "inputs" / content_hash(origin);
  std::error_code none;
  for (const fs::path& other : std::vector<fs::path>(fs::directory_iterator(own.parent_path(), none), {})) {
    if (other != own) Shelves(other, folder).remove_unused(7 * 24h);
  }
  return {own, folder};
}

Preparer::Preparer(RunFolder folder, bool on_ec2, const wire::Prepare& request)
    : folder_(std::move(folder)),
      on_ec2_(on_ec2),
      checkpoint_([this] {
        if (abandoned_) throw Cancelled();
      }),
      paths_(std::async(std::launch::async, [this, request] { return prepare(request); })) {}

wire::Prepared Preparer::state(Seconds patience) {
  if (paths_.wait_for(patience) != std::future_status::ready) return {};
  return {true, paths_.get()};
}

std::string Preparer::cure() const {
  return on_ec2_ ? "Check the URL, and that the role of --instance-profile may use that bucket."
                 : "Check the URL, and the AWS credentials on that host.";
}

Variables Preparer::prepare(const wire::Prepare& request) {
  if (!request.store.empty()) {
    require_aws_cli();
    const fs::path probe = folder_.root / "launched";
    write_file_atomically(probe, to_iso8601(now()) + "\n");
    run_aws_s3({"cp", probe, request.store + "/launched"}, "write to " + request.store + " from the machine", cure(),
               checkpoint_);
  }
  Variables paths;
  for (const auto& [name, location] : request.inputs) {
    paths[name] = location.starts_with("s3://") ? download(location) : resolve_path(location, home_folder());
    if (std::error_code unreadable; !fs::exists(paths[name], unreadable)) {
      throw Error(fmt::format("the machine has no {}, which is the input {}", printable(paths[name]), name),
                  "Check the path.");
    }
  }
  return paths;
}

void Preparer::require_aws_cli() {
  if (!is_installed("aws") && on_ec2_) run_to_end({{"sudo", "-n", "sh", "-c", kInstallAwsCli}}, 15min, checkpoint_);
  if (!is_installed("aws")) {
    throw Error("the machine has no `aws` command, which S3 transfers need",
                on_ec2_ ? "Installing it failed: use an --ami that has it." : "Install the AWS CLI there.");
  }
}

// A URL names one object, or all under a prefix. What an earlier run has fetched is brought up to date.
fs::path Preparer::download(const std::string& url) {
  require_aws_cli();
  const fs::path shelf = input_shelves(folder_, data_folder(folder_, on_ec2_), url).take();
  const std::string place = url.substr(std::string_view("s3://").size());
  const auto slash = place.find('/');
  const Finished object = slash == std::string::npos
                              ? Finished{1}
                              : run_to_end({{"aws", "s3api", "head-object", "--bucket=" + place.substr(0, slash),
                                             "--key=" + place.substr(slash + 1), "--query=ETag", "--output=text"}},
                                           5min, checkpoint_);
  const std::string action = "read " + url + " on the machine";
  if (object.ok()) {
    fs::path file = shelf / "object" / (is_safe_path(name_of(place)) ? name_of(place) : "data");
    if (path_exists(file) && try_read_file(shelf / "version", kKiB) == object.output) return file;
    fs::create_directories(file.parent_path());
    run_aws_s3({"cp", url, file}, action, cure(), checkpoint_);
    write_file_atomically(shelf / "version", object.output);
    return file;
  }
  fs::path tree = shelf / "tree";
  fs::create_directories(tree);
  run_aws_s3({"sync", url + "/", tree, "--delete", "--exact-timestamps"}, action, cure(), checkpoint_);
  if (fs::is_empty(tree)) throw Error(fmt::format("there is nothing at {}", url), cure());
  return tree;
}

}  // namespace rrun::agent
