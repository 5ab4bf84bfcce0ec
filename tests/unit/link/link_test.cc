#include <gtest/gtest.h>

#include <atomic>

#include "operator/api/credentials.h"
#include "operator/link/client.h"
#include "operator/link/http.h"
#include "operator/link/reception.h"
#include "operator/link/server.h"

namespace rankrun::link {
namespace {

class LinkTest : public testing::Test, public Handler {
 protected:
  Location locate(const LocateRequest& request) override {
    ++calls;
    return {.verdict = Verdict::Proceed, .attempt = 3, .coordinator = request.listening};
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
  std::atomic<int> calls = 0;
  Server server{"127.0.0.1", 0, "key", *this, 2};
};

TEST_F(LinkTest, CarriesQuestionsAndAnswers) {
  const Location location = client_of("uid-a").locate({caller, "127.0.0.1:7"});
  EXPECT_EQ(location.attempt, 3);
  EXPECT_EQ(location.coordinator, "127.0.0.1:7");
  EXPECT_EQ(client_of("uid-a").advance({.caller = caller, .attempt = 1}), Verdict::Stop);
}

TEST_F(LinkTest, OneJobsTokenIsUselessForAnother) {
  EXPECT_EQ(reason_of([&] { client_of("uid-b").locate({caller}); }), Reason::AccessDenied);

  // Nor does it help to name one's own job in the header.
  Request request{.path = kLocatePath,
                  .job_uid = "uid-b",
                  .body = R"({"caller": {"namespace": "default", "jobName": "job",
                              "jobUid": "uid-a", "podIndex": 0, "podUid": "pod"}})"};
  request.signature = sign(request, job_token("key", "uid-b"));
  EXPECT_EQ(post(endpoint(), request).status, 403);
  EXPECT_EQ(calls, 0);
}

TEST_F(LinkTest, RefusesMalformedAndOversizedRequests) {
  for (const auto& [body, status] :
       {std::pair(std::string("[1,"), 400), {std::string(kMaxRequestBytes + 1, ' '), 413}}) {
    Request request{.path = kProgressPath, .job_uid = "uid-a", .body = body};
    request.signature = sign(request, job_token("key", "uid-a"));
    EXPECT_EQ(post(endpoint(), request).status, status);
  }
  EXPECT_EQ(calls, 0);
}

TEST(Reception, KnowsWhereARequestEnds) {
  EXPECT_EQ(request_size("GET / HTTP/1.1\r\n"), std::nullopt);
  EXPECT_EQ(request_size("GET / HTTP/1.1\r\n\r\n"), 18);
  EXPECT_EQ(request_size("POST / HTTP/1.1\r\ncontent-LENGTH:  12\r\n\r\nab"), 52);
  EXPECT_EQ(request_size(std::string(kMaxHeadBytes, 'x')), kMaxHeadBytes);
}

TEST_F(LinkTest, AHandlersErrorInvitesARetry) {
  const Progress staged{.caller = caller, .attempt = 1, .milestone = Milestone::Staged};
  EXPECT_EQ(reason_of([&] { client_of("uid-a").advance(staged); }), Reason::SystemError);
  EXPECT_EQ(calls, 1);
}

TEST_F(LinkTest, APortInUseIsAnError) {
  EXPECT_THROW(Server("127.0.0.1", server.port(), "key", *this, 1), Error);
}

}  // namespace
}  // namespace rankrun::link
