#pragma once

#include <string>

#include "common/api/messages.h"
#include "common/net/http.h"

// The requests between supervisors and the operator. They use TLS, with the job's UID as the
// identity and its token as the key.
namespace rankrun::link {

inline constexpr const char* kLocatePath = "/v1/locate";
inline constexpr const char* kProgressPath = "/v1/progress";
inline constexpr size_t kMaxRequestBytes = 64 << 10;

// A supervisor's side. Each call is one short request on a connection of its own. It throws
// AccessDenied if the token is refused, and SystemError if there is no answer.
class Client {
 public:
  // `endpoint` is "host:port".
  Client(std::string endpoint, std::string token)
      : endpoint_(std::move(endpoint)), token_(std::move(token)) {}

  Location locate(const LocateRequest& request) const;
  Verdict advance(const Progress& progress) const;

 private:
  Json ask(const char* path, const Caller& caller, const Json& body) const;

  std::string endpoint_;
  std::string token_;
};

// Answers supervisors. Called from several threads, and only for callers that have the token of
// the job that they name. An exception makes the supervisor ask again.
class Handler {
 public:
  virtual ~Handler() = default;

  virtual Location locate(const LocateRequest& request) = 0;
  virtual Verdict advance(const Progress& progress) = 0;
};

// The endpoint that supervisors call. `handler` must outlive it.
net::HttpServer serve(const std::string& address, int port, std::string installation_key,
                      Handler& handler, int threads, size_t max_request_bytes = kMaxRequestBytes);

}  // namespace rankrun::link
