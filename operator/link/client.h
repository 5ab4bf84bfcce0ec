#pragma once

#include <string>

#include "operator/api/messages.h"

namespace rankrun::link {

// A supervisor's side of link::Server. Each call is one short request on a connection of its own.
// It throws AccessDenied if the signature is refused, and SystemError if there is no answer.
class Client {
 public:
  // `endpoint` is "host:port".
  Client(std::string endpoint, std::string token);

  Location locate(const LocateRequest& request) const;
  Verdict advance(const Progress& progress) const;

 private:
  Json ask(const char* path, const Caller& caller, const Json& body) const;

  std::string endpoint_;
  std::string token_;
};

}  // namespace rankrun::link
