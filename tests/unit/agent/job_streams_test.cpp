#include "agent/keep/job_streams.hpp"

#include <fcntl.h>
#include <pthread.h>

#include <thread>

#include "base/files.hpp"
#include "support.hpp"

namespace rrun::agent {
namespace {

// While it lives, a new thread would need a larger stack than there are addresses.
class NoMoreThreads {
 public:
  NoMoreThreads() {
    ::pthread_getattr_default_np(&usual_);
    pthread_attr_t huge{};
    ::pthread_attr_init(&huge);
    ::pthread_attr_setstacksize(&huge, std::size_t{1} << 60U);
    ::pthread_setattr_default_np(&huge);
    ::pthread_attr_destroy(&huge);
  }
  NoMoreThreads(const NoMoreThreads&) = delete;
  NoMoreThreads& operator=(const NoMoreThreads&) = delete;
  ~NoMoreThreads() {
    ::pthread_setattr_default_np(&usual_);
    ::pthread_attr_destroy(&usual_);
  }

 private:
  pthread_attr_t usual_{};
};

TEST(JobOutput, IsFinishedWholeAfterAJobThatLeftNoRoomForAThread) {
  const TemporaryFolder temp;
  const RunFolder folder{temp.path()};
  fs::create_directories(folder.control_folder());
  JobOutput output(folder);
  write_all(open_file(folder.stdout_pipe(), O_WRONLY).get(), "last words", "the pipe");

  const NoMoreThreads no_more;
  ASSERT_THROW(std::jthread([] {}), std::system_error);
  EXPECT_TRUE(output.finish());
  EXPECT_EQ(read_file(folder.stdout_spool(), kKiB), "last words");
}

}  // namespace
}  // namespace rrun::agent
