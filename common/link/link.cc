#include "common/link/link.h"

#include <nlohmann/json.hpp>

#include "common/api/worker.h"
#include "common/base/error.h"
#include "common/base/text.h"

namespace rankrun::link {
namespace {

template <typename Question, typename Answer>
net::Response answer(const net::Request& request, Handler& handler,
                     Answer (Handler::*method)(const Question&)) {
  Question question;
  try {
    Json::parse(request.body).get_to(question);
  } catch (const std::exception& error) {
    return {400, error.what()};
  }
  if (question.caller.job_uid != request.identity) return {403, "the token is another job's"};
  try {
    return {200, Json((handler.*method)(question)).dump(), "application/json"};
  } catch (const std::exception& error) {
    return {503, error.what()};
  }
}

}  // namespace

Location Client::locate(const LocateRequest& request) const {
  return ask(kLocatePath, request.caller, request).get<Location>();
}

Verdict Client::advance(const Progress& progress) const {
  return ask(kProgressPath, progress.caller, progress).get<Verdict>();
}

Json Client::ask(const char* path, const Caller& caller, const Json& body) const {
  net::Response response;
  try {
    response = net::post(endpoint_, {caller.job_uid, token_}, path, json_text(body));
  } catch (const Error& error) {
    if (error.reason() == Reason::AccessDenied) {
      throw Error(Reason::AccessDenied,
                  "the operator at {} refuses the job's token: if the installation key was "
                  "replaced, create the job again",
                  endpoint_);
    }
    throw error.within(fmt::format("the operator at {} does not answer", endpoint_));
  }
  if (response.status != 200) {
    throw Error(Reason::SystemError, "the operator at {} answers {}: {}", endpoint_,
                response.status, printable(response.body, 300));
  }
  return Json::parse(response.body);
}

net::HttpServer serve(const std::string& address, int port, std::string installation_key,
                      Handler& handler, int threads, size_t max_request_bytes) {
  const auto respond = [&handler](const net::Request& request) {
    return request.path == kLocatePath ? answer(request, handler, &Handler::locate)
                                       : answer(request, handler, &Handler::advance);
  };
  const auto token_of = [key = std::move(installation_key)](const std::string& job_uid) {
    return job_token(key, job_uid);
  };
  const net::Routes routes{.post = {kLocatePath, kProgressPath}};
  return {address, port, threads, max_request_bytes, routes, respond, token_of};
}

}  // namespace rankrun::link
