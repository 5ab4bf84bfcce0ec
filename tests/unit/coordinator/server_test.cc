#include <gtest/gtest.h>

#include <algorithm>
#include <deque>

#include "common/api/worker.h"
#include "tests/unit/link/relay.h"
#include "worker/coordinator/client.h"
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
  static Member member(int index) { return {index, fmt::format("pod-name-{}", index)}; }
  static std::string ticket(int index, std::string_view job_uid = "uid", int attempt = 2) {
    return pod_ticket(attempt_key("key", job_uid, attempt), index);
  }

  TestPod& join(const Member& who, const std::string& its_ticket) {
    TestPod& pod = pods.emplace_back();
    pod.client.emplace(
        loop, endpoint, who, its_ticket,
        Client::Callbacks{[&pod] { pod.is_welcome = true; },
                          [&pod](const ToPod& message) { pod.received.push_back(message); },
                          [&pod](const std::string& why) { pod.closed = why; }},
        "127.0.0.1");
    EXPECT_TRUE(loop.run_until([&] { return pod.is_welcome || !pod.closed.empty(); }, 60s));
    return pod;
  }

  // All that the coordinator says before it closes the connection.
  std::string answer_to(std::unique_ptr<net::Cipher> cipher, std::string bytes) {
    std::string answer;
    bool is_closed = false;
    net::Connection connection(
        loop, net::connect_to(endpoint), std::move(cipher),
        [&](std::string_view& part) { answer += std::exchange(part, {}); },
        [&](const std::string&) { is_closed = true; });
    connection.send(std::move(bytes));
    EXPECT_TRUE(loop.run_until([&] { return is_closed; }, 5s));
    return answer;
  }

  net::EventLoop loop;
  net::Listener listener = net::listen_on("127.0.0.1");
  std::string endpoint = listener.endpoint;
  std::vector<Progress> told;
  Server server{loop,
                listener,
                rules_of({.ranks = kPods}),
                {kPods, attempt_key("key", "uid", 2)},
                [this](Progress progress, const auto&) { told.push_back(std::move(progress)); }};
  std::deque<TestPod> pods;
};

TEST_F(ServerTest, EveryPodGetsEveryValue) {
  for (int i = 0; i < kPods; ++i) {
    TestPod& pod = join(member(i), ticket(i));
    // Together more than a socket takes at once.
    pod.client->send(
        FromGroup{0, Put{std::to_string(i), std::string(100'000, static_cast<char>(i))}});
    pod.client->send(FromGroup{0, Arrive{}});
  }
  const auto is_released = [](const TestPod& pod) { return pod.received.size() == 2; };
  ASSERT_TRUE(loop.run_until([&] { return std::ranges::all_of(pods, is_released); }, 60s));
  for (const TestPod& pod : pods) {
    const auto entries = decode<std::vector<Put>>(
        std::get<Entries>(std::get<ToGroup>(pod.received[0]).order).packed);
    ASSERT_EQ(entries.size(), kPods);
    for (const auto& [key, value] : entries) {
      ASSERT_EQ(value, std::string(100'000, static_cast<char>(std::stoi(key))));
    }
  }
}

// The 40 pods make branches that begin at 0, 9, 18, 27 and 36.
class RelayTest : public ServerTest {
 protected:
  // One pod joins with a relay at this endpoint, and the others as usual.
  void share_much(int index, const std::string& relay) {
    odd.emplace(
        loop, net::connect_to(endpoint), net::tls_client({std::to_string(index), ticket(index)}),
        [](std::string_view& bytes) { bytes = {}; }, [](const std::string&) {});
    odd->send(frame<FromStranger>(Hello{kProtocol, member(index), relay}));
    odd->send(frame<FromPod>(FromGroup{0, Put{"key", std::string(100'000, 'x')}}));
    odd->send(frame<FromPod>(FromGroup{0, Arrive{}}));
    for (int i = 0; i < kPods; ++i) {
      if (i != index) join(member(i), ticket(i)).client->send(FromGroup{0, Arrive{}});
    }
  }

  std::optional<net::Connection> odd;
};

TEST_F(RelayTest, APodThatCannotBeReachedIsNamed) {
  const auto [reserved, port] = net::reserve_port("127.0.0.1");
  share_much(10, fmt::format("127.0.0.1:{}", port));
  ASSERT_TRUE(loop.run_until([&] { return !told.empty(); }, 60s));
  EXPECT_EQ(told[0].failure->message,
            "the coordinator lost pod 10: pod 9 cannot reach it: " + errno_text(ECONNREFUSED));
  EXPECT_EQ(told[0].absent_pods, std::vector{10});
}

TEST_F(RelayTest, OnlyTheEndOvertakesAMessageThatIsHeldUp) {
  const net::Listener stuck = net::listen_on("127.0.0.1");
  share_much(9, stuck.endpoint);
  ASSERT_TRUE(loop.run_until([&] { return pods.back().received.size() == 2; }, 60s));
  odd.reset();
  const TestPod& behind = pods.at(9);  // Pod 10.
  ASSERT_TRUE(loop.run_until([&] { return !behind.received.empty(); }, 60s));
  EXPECT_TRUE(std::holds_alternative<End>(behind.received.front()));
}

TEST(CourierTest, EveryPodGetsOneCopyAndOnlyWithTheKey) {
  constexpr int kMany = 150;  // Three levels, of which the last branch is not full.
  net::EventLoop loop;
  std::deque<net::Listener> listeners;
  std::deque<Relay> relays;
  std::vector<Recipient> all;
  std::vector<std::string> received(kMany);
  std::vector<int> unreached;
  const auto on_unreached = [&](const Unreached& pod) { unreached.push_back(pod.pod_index); };
  for (int i = 0; i < kMany; ++i) {
    all.push_back({i, listeners.emplace_back(net::listen_on("127.0.0.1")).endpoint});
    const auto take = [&received, i](uint32_t number, std::string_view content) {
      received[i] += fmt::format("{} {}", number, content);
    };
    relays.emplace_back(loop, listeners.back(), "key", take, on_unreached);
  }
  Courier stranger(loop, "guess", on_unreached);
  stranger.send(6, all, std::make_shared<std::string>(framed("forged")));
  ASSERT_TRUE(loop.run_until([&] { return unreached.size() == 3; }, 60s));
  EXPECT_EQ(std::ranges::max(unreached), 146);

  Courier courier(loop, "key", on_unreached);
  courier.send(7, all, std::make_shared<std::string>(framed("text")));
  ASSERT_TRUE(loop.run_until([&] { return !std::ranges::contains(received, ""); }, 60s));
  EXPECT_EQ(received, std::vector<std::string>(kMany, "7 text"));
}

TEST_F(ServerTest, RefusesAllButTheAttemptsOwnPods) {
  const char* wrong = "the key is refused";
  EXPECT_EQ(join(member(1), "guess").closed, wrong);
  EXPECT_EQ(join(member(1), ticket(2)).closed, wrong);
  EXPECT_EQ(join(member(1), ticket(1, "uid", 1)).closed, wrong);
  EXPECT_EQ(join(member(1), ticket(1, "other")).closed, wrong);
  EXPECT_EQ(join(member(kPods), ticket(kPods)).closed, "refused: the ticket does not admit pod 40");

  const auto say_as_pod_2 = [&](const Hello& hello) {
    return answer_to(net::tls_client({"2", ticket(2)}), frame<FromStranger>(hello));
  };
  EXPECT_TRUE(say_as_pod_2({kProtocol, member(1)}).contains("does not admit pod 1"));
  EXPECT_TRUE(say_as_pod_2({kProtocol + 1, member(2)}).contains("speaks protocol"));

  EXPECT_TRUE(join(member(1), ticket(1)).is_welcome);
  EXPECT_EQ(join(member(1), ticket(1)).closed, "refused: pod 1 has already joined");
  EXPECT_TRUE(told.empty());
}

TEST_F(ServerTest, APlainTextCallerIsRefused) {
  const std::string answer = answer_to(nullptr, frame<FromStranger>(Hello{kProtocol, member(1)}));
  EXPECT_TRUE(answer.empty() || answer.starts_with('\x15')) << "only an alert of TLS may come";
  EXPECT_TRUE(join(member(1), ticket(1)).is_welcome);
}

TEST_F(ServerTest, AnEavesdropperSeesNoPlainText) {
  const net::Relay relay(listener.endpoint);
  endpoint = relay.endpoint();
  for (int i = 0; i < kPods; ++i) {
    TestPod& pod = join(member(i), ticket(i));
    pod.client->send(FromGroup{0, Put{"secret-name", "secret-value"}});
    pod.client->send(FromGroup{0, Arrive{}});
  }
  ASSERT_TRUE(loop.run_until([&] { return pods.back().received.size() == 2; }, 60s));
  EXPECT_TRUE(encode(pods.back().received[0]).contains("secret-value"));
  const auto [said, answered] = relay.recording();
  for (const std::string& text : std::vector<std::string>{"secret-", "pod-name", ticket(0)}) {
    EXPECT_FALSE((said + answered).contains(text)) << text;
  }
}

TEST_F(ServerTest, ARecordedGreetingAdmitsNobody) {
  const net::Listener other_listener = net::listen_on("127.0.0.1");
  const Server other(loop, other_listener, rules_of({.ranks = kPods}),
                     {kPods, attempt_key("key", "uid", 2)}, {});
  const net::Relay relay(other_listener.endpoint);
  endpoint = relay.endpoint();
  ASSERT_TRUE(join(member(0), ticket(0)).is_welcome);

  endpoint = listener.endpoint;
  answer_to(nullptr, relay.recording().from_clients);
  EXPECT_TRUE(join(member(0), ticket(0)).is_welcome);
}

TEST_F(ServerTest, ACoordinatorThatIsGoneIsNamedAsSuch) {
  const auto [reserved, port] = net::reserve_port("127.0.0.1");
  endpoint = fmt::format("127.0.0.1:{}", port);
  EXPECT_EQ(join(member(0), ticket(0)).closed, errno_text(ECONNREFUSED));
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
  EXPECT_TRUE(join(member(0), ticket(0)).is_welcome);
  EXPECT_TRUE(loop.run_until([&] { return closed >= 300 - kPods - 128; }, 5s));
  EXPECT_TRUE(told.empty());
}

TEST_F(ServerTest, ADroppedConnectionFailsTheAttempt) {
  const TestPod& stays = join(member(0), ticket(0));
  join(member(1), ticket(1)).client.reset();
  ASSERT_TRUE(loop.run_until([&] { return stays.received.size() == 1; }, 60s));
  EXPECT_EQ(std::get<End>(stays.received[0]).failure->reason, Reason::PodLost);
  EXPECT_EQ(told.at(0).milestone, Milestone::Failed);
}

TEST(ClientTest, PartOfAMessageEndsTheSilence) {
  net::EventLoop loop;
  const net::Listener listener = net::listen_on("127.0.0.1");
  Client client(loop, listener.endpoint, {}, "ticket",
                {.on_close = [](const std::string& why) { ADD_FAILURE() << why; }});
  Fd socket;
  while (!socket) socket = net::accept_from(listener);
  net::Connection coordinator(
      loop, std::move(socket), net::tls_server([](const std::string&) { return "ticket"; }),
      [](std::string_view& bytes) { bytes = {}; }, [](const std::string&) {});
  EXPECT_EQ(client.count_silence(), 1);
  EXPECT_EQ(client.count_silence(), 2);

  coordinator.send(framed(std::string(1000, 'x')).substr(0, 500));
  bool has_heard = false;
  EXPECT_TRUE(loop.run_until([&] { return has_heard |= client.count_silence() == 1; }, 60s));
}

}  // namespace
}  // namespace rankrun::worker::coordinator
