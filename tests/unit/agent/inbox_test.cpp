#include "agent/serve/inbox.hpp"

#include <fcntl.h>

#include <random>

#include "support.hpp"

namespace rrun::agent {
namespace {

TEST(Inbox, TakesFilesThatPileUpInTheirOrderAndNeverReadsPastAnotherRequest) {
  Pipe requests = make_pipe();
  Pipe replies = make_pipe();
  wire::Channel agent(std::move(requests.read_end), std::move(replies.write_end));
  wire::Channel client(std::move(replies.read_end), std::move(requests.write_end));
  ASSERT_GE(::fcntl(client.ends().second, F_GETPIPE_SZ), kMiB) << "all is sent before any is read";
  std::mt19937 random;
  Words sent(3, std::string(150 * kKiB, '\0'));
  for (std::string& bytes : sent) std::ranges::generate(bytes, [&] { return static_cast<char>(random()); });
  const auto send_files = [&] {
    for (const std::string& bytes : sent) client.send(Batch{.bytes = bytes});
  };
  send_files();
  client.send(wire::Seal{});
  const std::size_t first_upload = agent.unread().value();
  send_files();
  const std::size_t second_upload = agent.unread().value() - first_upload;
  client.close();

  Inbox inbox(agent);
  EXPECT_EQ(std::get<Batch>(inbox.next().value()).bytes, sent[0]);
  EXPECT_EQ(agent.unread(), second_upload);
  EXPECT_EQ(std::get<Batch>(inbox.next().value()).bytes, sent[1]);
  EXPECT_EQ(std::get<Batch>(inbox.next().value()).bytes, sent[2]);
  EXPECT_TRUE(std::holds_alternative<wire::Seal>(inbox.next().value()));
  for (const std::string& bytes : sent) EXPECT_EQ(std::get<Batch>(inbox.next().value()).bytes, bytes);
  EXPECT_FALSE(inbox.next());
}

}  // namespace
}  // namespace rrun::agent
