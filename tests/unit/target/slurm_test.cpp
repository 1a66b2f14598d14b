#include "request/request.hpp"
#include "support.hpp"
#include "target/slurm/booking.hpp"
#include "target/slurm/cluster.hpp"
#include "target/slurm/options.hpp"

namespace rrun::slurm {
namespace {

constexpr const char* kListing =
    "cpu*|up|2-00:00:00|1-infinite|100|mixed|128|512000|(null)|gpu:0|\n"
    "gpu|up|1-00:00:00|1-4|6|mixed|64|500000+|gpu:a100:4(S:0-1),lscratch:900|gpu:a100:3(IDX:0,2-3),lscratch:0|\n"
    "gpu|up|1-00:00:00|1-4|2|drained*|96|1000000|gpu:H100:8(S:0,1)|gpu:H100:0(IDX:N/A)|\n"
    "debug|down|30:00|1|1|idle|16|64000|gpu:2|gpu:0|\n"
    "wide|up|infinite|8-infinite|20|idle|64|256000|gpu:mi250x:8|gpu:mi250x:0(IDX:N/A)|\n"
    "empty|up|infinite|1-infinite|0|n/a|0|0|(null)|(null)|\n";

// The options of the backend are given as KEY=VALUE.
Job job_with(const Words& settings, Job job = {}) {
  LaunchRequest request{std::move(job)};
  const std::vector<Option> all = options();
  for (const Assignment& given : each_of(settings, split_assignment)) {
    const auto option = std::ranges::find_if(all, [&](const Option& each) { return each.key == given.name; });
    option->apply(request, Setting{.key = given.name, .value = given.value.value_or("")});
  }
  return request.job;
}

Booking booking_of(const Words& settings, const Job& job = {}) {
  return book(job_with(settings, job), {.cluster = kListing});
}

std::string asked_for(const Words& settings, const Job& job = {}) {
  return replace_all(join(booking_of(settings, job).order.arguments, " "), " --ntasks-per-node=1 --requeue", "");
}

TEST(Sinfo, IsReadWithItsSocketsMarksAndRanges) {
  const std::vector<NodeGroup> groups = parse_cluster(kListing);
  ASSERT_EQ(groups.size(), 5);
  EXPECT_TRUE(groups[0].partition == "cpu" && groups[0].is_default && groups[0].gpus.empty());
  EXPECT_EQ(groups[1].gpus, (std::map<std::string, int>{{"a100", 4}}));
  EXPECT_EQ(groups[1].used_gpus, (std::map<std::string, int>{{"a100", 3}}));
  EXPECT_EQ(std::tuple(groups[1].memory_mib, groups[1].most_nodes, groups[1].count), std::tuple(500000, 4, 6));
  EXPECT_TRUE(groups[1].is_working && !groups[2].is_working && !groups[3].is_open);
  EXPECT_EQ(std::tuple(groups[3].gpus_of(""), groups[3].most_nodes), std::tuple(2, 1));
  EXPECT_EQ(std::tuple(groups[4].least_nodes, groups[4].time_limit), std::tuple(8, kForever));
}

TEST(Sinfo, HasSixFormsOfTime) {
  const std::map<std::string, Seconds> forms = {{"90", 90min},           {"1:30", 90s},
                                                {"1:30:00", 90min},      {"2-1", 49h},
                                                {"2-1:30", 49h + 30min}, {"1-00:00:05", 24h + 5s},
                                                {"UNLIMITED", kForever}};
  for (const auto& [text, time] : forms) EXPECT_EQ(parse_time_limit(text), time) << text;
  for (const char* text : {"", "4h", "1:2:3:4", "-5", "1::2", "n/a"}) EXPECT_FALSE(parse_time_limit(text)) << text;
}

TEST(Booking, AsksForNoGpuUnlessToldAndThenForAShareThatFits) {
  EXPECT_EQ(asked_for({}), "--nodes=1 --cpus-per-task=1 --time=2880");
  EXPECT_EQ(asked_for({"partition=gpu", "gpu=A100"}),
            "--nodes=1 --partition=gpu --gres=gpu:a100:1 --cpus-per-task=12 --mem=93750M --time=1440");
  EXPECT_EQ(asked_for({"partition=gpu", "cpus=3", "memory=1.5G", "account=lab"}, {.devices = 8, .nodes = 2}),
            "--nodes=2 --partition=gpu --account=lab --gres=gpu:8 --cpus-per-task=3 --mem=1536M --time=1440");
}

TEST(Booking, LeavesToTheUsersArgumentsWhatTheySet) {
  EXPECT_EQ(asked_for({"gpu=a100", "slurm_arg=-p gpu", "slurm_arg=--mem-per-gpu 9G", "slurm_arg=-c4",
                       "slurm_arg=--gres=lscratch:50", "slurm_arg=-t 2:00:00"}),
            "--nodes=1 --gres=gpu:a100:1,lscratch:50 --time=120 --partition=gpu --mem-per-gpu=9G --cpus-per-task=4");
}

TEST(Booking, AMaxTimeBeyondTheLimitIsAChain) {
  EXPECT_EQ(booking_of({}, {.limits = {1h}}).order.time_limit, 63min);
  const CloudOptions no_retries{.options = {{"retries", "0"}}};
  const Booking chain = booking_of({}, {.limits = {100h}, .cloud = no_retries});
  EXPECT_EQ(chain.order.time_limit, 48h);
  EXPECT_TRUE(contains(chain.description, "as a chain of jobs"));
  EXPECT_FALSE(has(chain.order.arguments, "--no-requeue"));
  EXPECT_TRUE(has(booking_of({}, {.cloud = no_retries}).order.arguments, "--no-requeue"));
}

TEST(Booking, KnowsTheVendorByTheNameUntilAJobHasMetTheCard) {
  EXPECT_EQ(booking_of({"gpu=mi250x"}, {.nodes = 8}).node.inventory.vendor, "amd");
  const wire::Host login{.inventory = {"nvidia", "535.1", {{.name = "A100", .capability = 80}}}, .cluster = kListing};
  const Inventory inventory = book(job_with({"gpu=a100"}, {.devices = 2}), login).node.inventory;
  EXPECT_EQ(inventory.driver, "535.1");
  EXPECT_EQ(each_of(inventory.devices, &Device::capability), (std::vector{80, 80}));
}

TEST(Booking, RefusesWhatNoNodeCanEverGive) {
  const std::vector<std::tuple<Words, Job, const char*>> cases = {
      {{"partition=gpus"}, {}, "no partition 'gpus'"},
      {{"gpu=v100"}, {}, "Its types are a100, H100, mi250x"},
      {{"gpu=a100"}, {.devices = 5}, "needs 5 GPUs on one node, and the most that the cluster can give it is 4 GPUs"},
      {{"partition=cpu"}, {.devices = 1}, "the partition cpu can give it is 0 GPUs"},
      {{"gpu=a100", "cpus=96"}, {}, "is 64 processors"},
      {{"memory=2000G"}, {}, "Lower --memory"},
      {{"partition=gpu"}, {.nodes = 5}, "needs 5 nodes, and the most that the partition gpu can give it is 4"},
      {{"partition=wide"}, {.nodes = 2}, "takes only jobs on more nodes than 2"},
      {{"partition=debug", "slurm_arg=--time=31"}, {}, "more time than"},
      {{"slurm_arg=--no-requeue"}, {.limits = {100h}}, "needs a job that may be requeued"}};
  for (const auto& each : cases)
    EXPECT_TRUE(fails_with(std::get<2>(each), [&] { booking_of(std::get<0>(each), std::get<1>(each)); }));
}

TEST(SlurmArg, IsRefusedWhereItWouldTakeTheJobOutOfOurHands) {
  for (const char* argument : {"--output=x", "-o x", "-Jname", "--array=1-3", "--gres=tmp:1,gpu:1", "-N2", "--wrap=x",
                               "--export=NONE", "--out=x", "--job=x", "--arr=1-3"}) {
    EXPECT_TRUE(fails_with("cannot be passed", [&] { job_with({fmt::format("slurm_arg={}", argument)}); })) << argument;
  }
  for (const char* argument : {"script.sh", "--", "-"})
    EXPECT_TRUE(fails_with("an option of sbatch", [&] { job_with({fmt::format("slurm_arg={}", argument)}); }));
  EXPECT_EQ(extra_arguments(job_with({"slurm_arg=--comment=it's $(x) y", "slurm_arg=--exclusive", "slurm_arg=-C a&b"})),
            (Words{"--comment=it's $(x) y", "--exclusive", "--constraint=a&b"}));
}

}  // namespace
}  // namespace rrun::slurm
