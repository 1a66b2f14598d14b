#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <poll.h>
#include <unistd.h>

#include <random>
#include <thread>

#include "base/codec.hpp"
#include "support.hpp"
#include "wire/channel.hpp"

namespace rrun::wire {
namespace {

Message from_frame(std::string_view bytes) {
  return read_frame([&](std::size_t count) {
    if (count > bytes.size()) throw LinkLost("cut short");
    return std::string(std::exchange(bytes, bytes.substr(count)).substr(0, count));
  });
}

std::string any_bytes() { return *rc::gen::container<std::string>(rc::gen::arbitrary<char>()); }

Batch any_batch() {
  Batch batch;
  const Entry entry{.path = any_bytes(),
                    .size = *rc::gen::arbitrary<std::uint64_t>(),
                    .modified_ns = *rc::gen::arbitrary<std::int64_t>()};
  batch.pieces.push_back({entry, *rc::gen::arbitrary<std::uint64_t>(), 1});
  for (int repeats = *rc::gen::inRange(1, 400); repeats > 0; --repeats)
    batch.bytes += entry.path;  // long enough to compress
  return batch;
}

RC_GTEST_PROP(Wire, AJobArrivesByteForByte, ()) {
  const Start sent{.command = {any_bytes(), any_bytes()},
                   .setup = any_bytes(),
                   .variables = {{any_bytes(), any_bytes()}},
                   .grace = kForever};
  const auto received = std::get<Start>(from_frame(to_frame(sent)));
  RC_ASSERT(received.command == sent.command && received.setup == sent.setup);
  RC_ASSERT(received.variables == sent.variables && received.grace == sent.grace);
}

RC_GTEST_PROP(Wire, ABatchArrivesByteForByte, ()) {
  const Batch sent = any_batch();
  const auto received = std::get<Batch>(from_frame(to_frame(sent)));
  RC_ASSERT(received.bytes == sent.bytes);
  RC_ASSERT(received.pieces.at(0).entry == sent.pieces[0].entry && received.pieces[0].offset == sent.pieces[0].offset);
}

RC_GTEST_PROP(Wire, AFrameThatIsCutShortIsNeverTakenForAMessage, ()) {
  const std::string frame = to_frame(any_batch());
  RC_ASSERT_THROWS_AS(from_frame(frame.substr(0, *rc::gen::inRange<std::size_t>(0, frame.size()))), LinkLost);
}

RC_GTEST_PROP(Wire, ADamagedFrameGivesAnErrorOrAMessageThatCanBeSentAgain, ()) {
  std::string frame = to_frame(any_batch());
  frame[*rc::gen::inRange<std::size_t>(0, frame.size())] = *rc::gen::arbitrary<char>();
  std::string again;
  if (error_of([&] { again = to_frame(from_frame(frame)); }) == "no error")
    RC_ASSERT(to_frame(from_frame(again)) == again);
}

TEST(Wire, AFrameOverTheLimitIsRefusedBeforeItIsRead) {
  EXPECT_TRUE(fails_with("limit of 16.0 MiB", [] { from_frame(std::string(12, '\x7f')); }));
  EXPECT_TRUE(fails_with("limit of 16.0 MiB", [] { to_frame(Batch{.bytes = std::string(kMaxFramePart + 1, 'x')}); }));
}

TEST(Wire, DeepNestingIsRefused) {
  for (const char opener : {'\x81', '\x7f', '\x9f', '\xc1'}) {
    EXPECT_TRUE(fails_with("damaged data", [&] { decode({std::string(kMiB, opener), ""}); }));
  }
}

TEST(Wire, RepetitiveDataIsCompressed) { EXPECT_LT(to_frame(Batch{.bytes = std::string(kMiB, 'x')}).size(), kKiB); }

struct TwoEnds {
  Pipe there = make_pipe();
  Pipe back = make_pipe();
  wire::Channel client{std::move(back.read_end), std::move(there.write_end)};
  wire::Channel agent{std::move(there.read_end), std::move(back.write_end)};
};

TEST(Channel, NoticesASilentLinkWhileItReadsOrWrites) {
  TwoEnds link;
  link.client.limit_silence(100ms);
  EXPECT_THROW(link.client.receive(), wire::LinkLost);
  EXPECT_THROW(link.client.write(std::string(8 * kMiB, 'x')), wire::LinkLost);
}

TEST(Channel, WaitsForAsLongAsTheOtherEndShowsLife) {
  TwoEnds link;
  link.client.limit_silence(1s);
  const std::jthread busy_agent([&] {
    for (int beat = 0; beat < 300; ++beat, pause(10ms)) {
      link.agent.try_to_pulse();
      if (beat == 150) link.agent.read(2 * kMiB);
    }
    link.agent.send(wire::Done{});
  });
  link.client.write(std::string(2 * kMiB, 'x'));
  EXPECT_TRUE(std::holds_alternative<wire::Done>(link.client.receive()));
}

TEST(Messages, StartIsWhatTheAgentInAContainerOfFormat1Expects) {
  const Json header = parse_cbor(encode(Start{.role = Role::kDev}).header);
  EXPECT_EQ(header.at(0), 19);
  EXPECT_EQ(header.at(1).at("role"), 1);
  for (const std::string& key : split("command setup variables image docker_args outputs grace group vendor devices "
                                      "inputs links overlays store store_every setup_key secret_names",
                                      ' '))
    EXPECT_TRUE(header.at(1).contains(key)) << key;
  for (const char* key : {"node", "addresses", "ports", "key", "serves_lead"})
    EXPECT_TRUE(header.at(1).at("group").contains(key)) << key;
}

TEST(Channel, KeepsTheOrderOverSeveralLanes) {
  Pipe there = make_pipe();
  Channel sender(Fd(), std::move(there.write_end));
  Channel receiver(std::move(there.read_end), Fd());
  std::mt19937 random(1);
  Words bodies;
  for (std::size_t number = 0; number < 30; ++number)
    std::generate_n(std::back_inserter(bodies.emplace_back()), number % 3 == 0 ? 10 : 200'000,
                    [&] { return static_cast<char>(random()); });
  Pipe lane = make_pipe();
  const Fd peek(::dup(lane.read_end.get()));
  sender.add_lane(2, Fd(), std::move(lane.write_end));
  const std::jthread sending([&] {
    for (const std::string& body : bodies) sender.send(Shown{.bytes = body});
  });
  // The receiver hears of the lane only after it has been used.
  bool was_used = false;
  std::jthread joining([&] {
    was_used = wait_until_ready(peek.get(), POLLIN, 20s);
    receiver.add_lane(2, std::move(lane.read_end), Fd());
  });
  for (const std::string& body : bodies) EXPECT_TRUE(std::get<Shown>(receiver.receive()).bytes == body);
  joining.join();
  EXPECT_TRUE(was_used);
}

}  // namespace
}  // namespace rrun::wire
