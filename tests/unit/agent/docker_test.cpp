#include "agent/container/docker.hpp"
#include "support.hpp"

namespace rrun::agent {
namespace {

TEST(Docker, TheUsersArgumentsReplaceThoseThatTheyWouldClashWith) {
  EXPECT_EQ(default_container_args({}), (Words{"--user=0:0", "--network=host", "--ipc=host"}));
  EXPECT_EQ(default_container_args({"--network=none", "--shm-size", "1g"}), Words{"--user=0:0"});
}

}  // namespace
}  // namespace rrun::agent
