#include <gtest/gtest.h>

#include <algorithm>
#include <deque>

#include "common/api/worker.h"
#include "worker/coordinator/server.h"

namespace rankrun::worker::coordinator {
namespace {

using namespace std::chrono_literals;

constexpr int kPods = 40;

struct TestPod {
  bool is_welcome = false;
  std::vector<ToPod> received;
  std::string closed;
  std::optional<Client> client;
};

// A coordinator of attempt 2, on loopback.
class ServerTest : public testing::Test {
 protected:
  static Member member(int index) { return {"uid", 2, index, fmt::format("pod-{}", index)}; }
  static std::string ticket(int index) { return pod_ticket("key", index, member(index).pod_uid); }

  TestPod& join(const Member& who, const std::string& token, const std::string& its_ticket) {
    TestPod& pod = pods.emplace_back();
    pod.client.emplace(
        loop, listener.endpoint, who, token, its_ticket,
        Client::Callbacks{[&pod] { pod.is_welcome = true; },
                          [&pod](const ToPod& message) { pod.received.push_back(message); },
                          [&pod](const std::string& why) { pod.closed = why; }});
    EXPECT_TRUE(loop.run_until([&] { return pod.is_welcome || !pod.closed.empty(); }, 60s));
    return pod;
  }

  net::EventLoop loop;
  net::Listener listener = net::listen_on("127.0.0.1");
  std::vector<Progress> told;
  Server server{loop,
                listener,
                rules_of({.ranks = kPods}),
                {"uid", 2, kPods, "token", "key"},
                [this](Progress progress, const auto&) { told.push_back(std::move(progress)); }};
  std::deque<TestPod> pods;
};

TEST_F(ServerTest, EveryPodGetsEveryValue) {
  for (int i = 0; i < kPods; ++i) {
    TestPod& pod = join(member(i), "token", ticket(i));
    // Together more than a socket takes at once.
    pod.client->send(
        FromGroup{0, Put{std::to_string(i), std::string(100'000, static_cast<char>(i))}});
    pod.client->send(FromGroup{0, Arrive{}});
  }
  const auto is_released = [](const TestPod& pod) { return pod.received.size() == 2; };
  ASSERT_TRUE(loop.run_until([&] { return std::ranges::all_of(pods, is_released); }, 60s));
  for (const TestPod& pod : pods) {
    const auto& entries = std::get<Entries>(std::get<ToGroup>(pod.received[0]).order).all;
    ASSERT_EQ(entries.size(), kPods);
    for (const auto& [key, value] : entries) {
      ASSERT_EQ(value, std::string(100'000, static_cast<char>(std::stoi(key))));
    }
  }
}

TEST_F(ServerTest, RefusesAllButTheAttemptsOwnPods) {
  const char* wrong = "refused: the token or the pod's ticket is wrong";
  EXPECT_EQ(join(member(1), "guess", ticket(1)).closed, wrong);
  EXPECT_EQ(join(member(1), "token", ticket(2)).closed, wrong);
  EXPECT_EQ(join({"uid", 2, 1, "superseded"}, "token", ticket(1)).closed, wrong);
  EXPECT_EQ(join(member(kPods), "token", ticket(kPods)).closed, wrong);
  EXPECT_EQ(join({"uid", 1, 1, "pod-1"}, "token", ticket(1)).closed,
            "refused: this coordinator is not that of attempt 1");
  EXPECT_EQ(join({"other", 2, 1, "pod-1"}, "token", ticket(1)).closed,
            "refused: this coordinator belongs to another job");

  EXPECT_TRUE(join(member(1), "token", ticket(1)).is_welcome);
  EXPECT_EQ(join(member(1), "token", ticket(1)).closed, "refused: pod 1 has already joined");
  EXPECT_TRUE(told.empty());
}

TEST(Handshake, AnAnswerCannotBeReplayed) {
  const Member member{"uid", 1, 0, "pod", "name", "node"};
  const Admission admission{"uid", 1, 1, "token", "key"};
  const Hello hello = make_hello(member, "token", pod_ticket("key", 0, "pod"), "first");
  EXPECT_EQ(check_hello(hello, admission, "first"), member);
  EXPECT_THROW(check_hello(hello, admission, "second"), Error);
}

TEST_F(ServerTest, GarbageAndIdleConnectionsDoNotDisturbTheJob) {
  int closed = 0;
  std::deque<net::Connection> strangers;
  for (int i = 0; i < 300; ++i) {
    strangers.emplace_back(
        loop, net::connect_to(listener.endpoint), [](std::string_view& bytes) { bytes = {}; },
        [&](const std::string&) { ++closed; });
  }
  strangers.back().send(std::string("GET / HTTP/1.1\r\n\r\n"));
  EXPECT_TRUE(join(member(0), "token", ticket(0)).is_welcome);
  EXPECT_TRUE(loop.run_until([&] { return closed >= 300 - kPods - 128; }, 5s));
  EXPECT_TRUE(told.empty());
}

TEST_F(ServerTest, ADroppedConnectionFailsTheAttempt) {
  const TestPod& stays = join(member(0), "token", ticket(0));
  join(member(1), "token", ticket(1)).client.reset();
  ASSERT_TRUE(loop.run_until([&] { return stays.received.size() == 1; }, 60s));
  EXPECT_EQ(std::get<End>(stays.received[0]).failure->reason, Reason::PodLost);
  EXPECT_EQ(told.at(0).milestone, Milestone::Failed);
}

TEST(ClientTest, PartOfAMessageEndsTheSilence) {
  net::EventLoop loop;
  const net::Listener listener = net::listen_on("127.0.0.1");
  Client client(loop, listener.endpoint, {}, "token", "ticket",
                {.on_close = [](const std::string& why) { ADD_FAILURE() << why; }});
  Fd coordinator;
  while (!coordinator) coordinator = net::accept_from(listener);
  EXPECT_EQ(client.count_silence(), 1);
  EXPECT_EQ(client.count_silence(), 2);

  const std::string store = framed(std::string(1000, 'x'));
  ASSERT_TRUE(write_all(coordinator.get(), store.substr(0, 500)));
  bool has_heard = false;
  EXPECT_TRUE(loop.run_until([&] { return has_heard |= client.count_silence() == 1; }, 60s));
}

}  // namespace
}  // namespace rankrun::worker::coordinator
