#include "support.hpp"
#include "target/host/host_backend.hpp"

namespace rrun {
namespace {

TEST(Target, ReadsSshHostsAndRefusesOptions) {
  const SshHost target = parse_ssh_host("ssh://me@[::1]:2222");
  EXPECT_EQ((Words{target.user, target.host, target.port}), (Words{"me", "::1", "2222"}));
  for (const char* text : {"ssh://-oProxyCommand=x", "ssh://a;b", "ssh://h:0", "ssh://", "ssh://h:22x"}) {
    EXPECT_TRUE(fails_with("not an SSH host", [&] { parse_ssh_host(text); })) << text;
  }
}

}  // namespace
}  // namespace rrun
