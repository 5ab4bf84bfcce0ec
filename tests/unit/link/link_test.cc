#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include <fcntl.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <atomic>

#include "common/api/worker.h"
#include "common/link/link.h"
#include "common/net/socket.h"
#include "tests/unit/link/relay.h"

namespace rankrun::link {
namespace {

using namespace net;
using namespace std::chrono_literals;

// What the server has said when it closes the connection, or nothing if it waits for 5 s.
std::optional<std::string> answer_to(const std::string& endpoint, std::unique_ptr<Cipher> cipher,
                                     std::string request) {
  EventLoop loop;
  std::string answer;
  bool is_closed = false;
  Connection connection(
      loop, connect_to(endpoint), std::move(cipher),
      [&](std::string_view& bytes) { answer += std::exchange(bytes, {}); },
      [&](const std::string&) { is_closed = true; });
  connection.send(std::move(request));
  return loop.run_until([&] { return is_closed; }, 5s) ? std::optional(answer) : std::nullopt;
}

class LinkTest : public testing::Test, public Handler {
 protected:
  Location locate(const LocateRequest& request) override {
    ++calls;
    return {.verdict = Verdict::Proceed,
            .attempt = 3,
            .coordinator = request.listening,
            .attempt_key = key};
  }

  Verdict advance(const Progress& progress) override {
    ++calls;
    if (progress.milestone == Milestone::Staged) throw std::runtime_error("no API server");
    return Verdict::Stop;
  }

  std::string endpoint() const { return fmt::format("127.0.0.1:{}", server.port()); }
  Client client_of(std::string_view job_uid) const {
    return {endpoint(), job_token("key", job_uid)};
  }

  static std::optional<Reason> reason_of(const std::function<void()>& action) {
    try {
      action();
    } catch (const Error& error) {
      return error.reason();
    }
    return std::nullopt;
  }

  const Credential credential{"uid-a", job_token("key", "uid-a")};
  const Caller caller{"default", "job", "uid-a", 0, "pod"};
  const std::string key = attempt_key("key", "uid-a", 3);
  std::atomic<int> calls = 0;
  HttpServer server = serve("127.0.0.1", 0, "key", *this, 2);
};

TEST_F(LinkTest, CarriesQuestionsAndAnswers) {
  const Location location = client_of("uid-a").locate({caller, "127.0.0.1:7"});
  EXPECT_EQ(location.attempt, 3);
  EXPECT_EQ(location.coordinator, "127.0.0.1:7");
  EXPECT_EQ(client_of("uid-a").advance({.caller = caller, .attempt = 1}), Verdict::Stop);
}

TEST_F(LinkTest, AnEavesdropperLearnsOnlyTheJobsUidAndCannotRepeatARequest) {
  const Relay relay(endpoint());
  const Client client(relay.endpoint(), credential.key);
  EXPECT_EQ(client.locate({caller, "127.0.0.1:7"}).attempt_key, key);
  const auto [asked, answered] = relay.recording();
  EXPECT_TRUE(asked.contains("uid-a"));
  for (const std::string& text : std::vector<std::string>{key, credential.key, "HTTP", kLocatePath,
                                                          "default", "127.0.0.1", "Proceed"}) {
    EXPECT_FALSE((asked + answered).contains(text)) << text;
  }

  EXPECT_TRUE(answer_to(endpoint(), nullptr, asked));
  EXPECT_EQ(calls, 1);
}

TEST_F(LinkTest, AChangedAnswerInvitesARetry) {
  Relay relay(endpoint());
  const Client client(relay.endpoint(), credential.key);
  client.locate({caller});
  relay.damage(2 * relay.recording().from_server.size() - 20);
  EXPECT_EQ(reason_of([&] { client.locate({caller}); }), Reason::SystemError);
  EXPECT_EQ(calls, 2);
}

TEST_F(LinkTest, APlainTextCallerIsRefused) {
  const std::string body = Json(LocateRequest{caller}).dump();
  const auto request =
      fmt::format("POST /v1/locate HTTP/1.1\r\nContent-Length: {}\r\n\r\n{}", body.size(), body);
  EXPECT_FALSE(answer_to(endpoint(), nullptr, request).value_or("HTTP").contains("HTTP"));
  EXPECT_EQ(calls, 0);
  EXPECT_TRUE(answer_to(endpoint(), tls_client(credential), request).value_or("").contains(key));
}

// As a replica of an earlier release is, while an upgrade rolls out.
TEST_F(LinkTest, APlainTextServerInvitesARetry) {
  const Listener listener = listen_on("127.0.0.1");
  Fd socket;
  const std::jthread old([&] {
    while (!socket) socket = accept_from(listener);
    EXPECT_TRUE(write_all(socket.get(), "HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n"));
  });
  const Client client(listener.endpoint, credential.key);
  EXPECT_EQ(reason_of([&] { client.locate({caller}); }), Reason::SystemError);
}

TEST_F(LinkTest, OneJobsTokenIsUselessForAnother) {
  EXPECT_EQ(reason_of([&] { client_of("uid-b").locate({caller}); }), Reason::AccessDenied);

  // Nor does it help to connect as one's own job.
  const std::string body = Json(LocateRequest{caller}).dump();
  EXPECT_EQ(post(endpoint(), {"uid-b", job_token("key", "uid-b")}, kLocatePath, body).status, 403);
  EXPECT_EQ(calls, 0);
}

TEST_F(LinkTest, RefusesMalformedAndOversizedRequests) {
  for (const auto& [body, status] :
       {std::pair(std::string("[1,"), 400), {std::string(kMaxRequestBytes + 1, ' '), 413}}) {
    EXPECT_EQ(post(endpoint(), credential, kProgressPath, body).status, status);
  }
  EXPECT_EQ(calls, 0);
}

TEST_F(LinkTest, CarriesARequestLargerThanASocketHolds) {
  const HttpServer roomy = serve("127.0.0.1", 0, "key", *this, 1, 16 << 20);
  const Client client(fmt::format("127.0.0.1:{}", roomy.port()), credential.key);
  const std::string text(8 << 20, 'x');
  EXPECT_TRUE(client.locate({caller, text}).coordinator == text);
}

TEST_F(LinkTest, ANewCallerPushesOutTheOldestThatHasNotFinished) {
  std::vector<Fd> strangers;
  for (int i = 0; i < 300; ++i) {
    const int stranger = strangers.emplace_back(connect_to(endpoint())).get();
    ::fcntl(stranger, F_SETFL, 0);
    ASSERT_TRUE(write_all(stranger, tls_client(credential)->take_output().substr(0, 50)));
  }
  EXPECT_EQ(client_of("uid-a").locate({caller}).attempt, 3);
  char byte = 0;
  const auto waits = [&](const Fd& socket) {
    return ::recv(socket.get(), &byte, 1, MSG_DONTWAIT) < 0 && errno == EAGAIN;
  };
  EXPECT_LT(std::ranges::count_if(strangers, waits), 256);
}

TEST_F(LinkTest, ManyCallersThatHaveTheKeyDoNotPushEachOtherOut) {
  // All are in the middle of their handshakes before any goes on.
  struct Pod {
    std::unique_ptr<Cipher> cipher;
    Fd socket;
  };
  const auto hear = [](Pod& pod) {
    std::array<char, 4096> block{};
    const ssize_t count = std::max<ssize_t>(::read(pod.socket.get(), block.data(), 4096), 0);
    std::string plain;
    pod.cipher->decrypt({block.data(), static_cast<size_t>(count)}, plain);
    return plain;
  };
  std::vector<Pod> pods(140);
  for (Pod& pod : pods) {
    pod = {tls_client(credential), connect_to(endpoint())};
    ::fcntl(pod.socket.get(), F_SETFL, 0);
    ASSERT_TRUE(write_all(pod.socket.get(), pod.cipher->take_output()));
    hear(pod);
  }
  Pod& oldest = pods.front();
  oldest.cipher->encrypt("GET / HTTP/1.1\r\n\r\n");
  ASSERT_TRUE(write_all(oldest.socket.get(), oldest.cipher->take_output()));
  EXPECT_EQ(hear(oldest).substr(0, 12), "HTTP/1.1 404");
}

TEST_F(LinkTest, RecordedHellosHoldNobodyUpForLong) {
  const std::string hello = tls_client(credential)->take_output();
  std::vector<Fd> strangers;
  for (int i = 0; i < 300; ++i) {
    const int stranger = strangers.emplace_back(connect_to(endpoint())).get();
    ::fcntl(stranger, F_SETFL, 0);
    ASSERT_TRUE(write_all(stranger, hello));
  }
  EXPECT_TRUE(answer_to(endpoint(), tls_client(credential), "GET / HTTP/1.1\r\n\r\n")
                  .value_or("")
                  .starts_with("HTTP/1.1 404"));
}

TEST_F(LinkTest, ABodyOfNoStatedLengthHoldsNoConnection) {
  const auto answer =
      answer_to(endpoint(), tls_client(credential), "POST /v1/locate HTTP/1.1\r\nHost: a\r\n\r\n");
  EXPECT_EQ(answer.value_or("").substr(0, 12), "HTTP/1.1 400");
}

TEST_F(LinkTest, EndlessTrailersAreCutOff) {
  std::string request = "POST /v1/locate HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n";
  while (request.size() < 1 << 20) request += "Undeclared: trailer\r\n";
  EXPECT_TRUE(answer_to(endpoint(), tls_client(credential), request));
  EXPECT_EQ(calls, 0);
}

TEST_F(LinkTest, AHandlersErrorInvitesARetry) {
  const Progress staged{.caller = caller, .attempt = 1, .milestone = Milestone::Staged};
  EXPECT_EQ(reason_of([&] { client_of("uid-a").advance(staged); }), Reason::SystemError);
  EXPECT_EQ(calls, 1);
}

TEST_F(LinkTest, APortInUseIsAnError) {
  EXPECT_THROW(serve("127.0.0.1", server.port(), "key", *this, 1), Error);
}

}  // namespace
}  // namespace rankrun::link
