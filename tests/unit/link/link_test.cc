#include <gtest/gtest.h>

#include <fcntl.h>
#include <sys/socket.h>

#include <algorithm>
#include <atomic>

#include "common/api/worker.h"
#include "common/link/link.h"
#include "common/net/socket.h"

namespace rankrun::link {
namespace {

using namespace net;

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

TEST_F(LinkTest, AnEavesdropperLearnsNoKeyAndCanNeitherChangeNorRepeatAnAnswer) {
  Response heard;
  std::function<Response(const Request&)> pass = [&](const Request& request) {
    return heard = post(endpoint(), request);
  };
  const HttpServer relay("127.0.0.1", 0, 1, kMaxRequestBytes, {.post = {kLocatePath}},
                         [&](const Request& request) { return pass(request); });
  const Client client(fmt::format("127.0.0.1:{}", relay.port()), job_token("key", "uid-a"));
  EXPECT_EQ(client.locate({caller}).attempt_key, key);
  EXPECT_FALSE(heard.body.contains(key));

  pass = [&](const Request&) { return heard; };
  EXPECT_EQ(reason_of([&] { client.locate({caller}); }), Reason::SystemError);
  pass = [&](const Request& request) {
    Response response = post(endpoint(), request);
    response.body += ' ';
    return response;
  };
  EXPECT_EQ(reason_of([&] { client.locate({caller}); }), Reason::SystemError);
}

TEST_F(LinkTest, OneJobsTokenIsUselessForAnother) {
  EXPECT_EQ(reason_of([&] { client_of("uid-b").locate({caller}); }), Reason::AccessDenied);

  // Nor does it help to name one's own job in the header.
  const char* body = R"({"caller": {"namespace": "default", "jobName": "job",
                                    "jobUid": "uid-a", "podIndex": 0, "podUid": "pod"}})";
  const Request request = signed_request(kLocatePath, body, "uid-b", job_token("key", "uid-b"));
  EXPECT_EQ(post(endpoint(), request).status, 403);
  EXPECT_EQ(calls, 0);
}

TEST_F(LinkTest, RefusesMalformedAndOversizedRequests) {
  for (const auto& [body, status] :
       {std::pair(std::string("[1,"), 400), {std::string(kMaxRequestBytes + 1, ' '), 413}}) {
    const Request request = signed_request(kProgressPath, body, "uid-a", job_token("key", "uid-a"));
    EXPECT_EQ(post(endpoint(), request).status, status);
  }
  EXPECT_EQ(calls, 0);
}

TEST_F(LinkTest, ANewCallerPushesOutTheOldestThatHasNotFinished) {
  std::vector<Fd> strangers;
  for (int i = 0; i < 300; ++i) {
    const int stranger = strangers.emplace_back(connect_to(endpoint())).get();
    ::fcntl(stranger, F_SETFL, 0);
    ASSERT_TRUE(write_all(stranger, "POST /v1/locate HTTP/1.1\r\nHost: a"));
  }
  EXPECT_EQ(client_of("uid-a").locate({caller}).attempt, 3);
  char byte = 0;
  const auto waits = [&](const Fd& socket) {
    return ::recv(socket.get(), &byte, 1, MSG_DONTWAIT) < 0 && errno == EAGAIN;
  };
  EXPECT_LT(std::ranges::count_if(strangers, waits), 256);
}

// What the server has said when it closes the connection, or nothing if it waits for 5 s.
std::optional<std::string> answer_to(const std::string& endpoint, std::string_view request) {
  const Fd socket = connect_to(endpoint);
  ::fcntl(socket.get(), F_SETFL, 0);
  const timeval patience{.tv_sec = 5};
  ::setsockopt(socket.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  ::send(socket.get(), request.data(), request.size(), MSG_NOSIGNAL);
  std::string answer(4096, '\0');
  const ssize_t size = ::recv(socket.get(), answer.data(), answer.size(), MSG_WAITALL);
  char more = 0;
  if (::recv(socket.get(), &more, 1, MSG_DONTWAIT) < 0 && errno == EAGAIN) return std::nullopt;
  return answer.substr(0, std::max<ssize_t>(size, 0));
}

TEST_F(LinkTest, ABodyOfNoStatedLengthHoldsNoConnection) {
  const auto answer = answer_to(endpoint(), "POST /v1/locate HTTP/1.1\r\nHost: a\r\n\r\n");
  EXPECT_EQ(answer.value_or("").substr(0, 12), "HTTP/1.1 403");
}

TEST_F(LinkTest, EndlessTrailersAreCutOff) {
  std::string request = "POST /v1/locate HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n";
  while (request.size() < 1 << 20) request += "Undeclared: trailer\r\n";
  EXPECT_TRUE(answer_to(endpoint(), request));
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
