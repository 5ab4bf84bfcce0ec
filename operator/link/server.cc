#include "operator/link/server.h"

#include <nlohmann/json.hpp>

#include "operator/api/credentials.h"
#include "operator/base/crypto.h"
#include "operator/link/http.h"

namespace rankrun::link {
namespace {

Response forbidden() { return {403, "the request is not signed with its job's token"}; }

template <typename Question, typename Answer>
Response answer(const Request& request, Handler& handler,
                Answer (Handler::*method)(const Question&)) {
  Question question;
  try {
    Json::parse(request.body).get_to(question);
  } catch (const std::exception& error) {
    return {400, error.what()};
  }
  if (question.caller.job_uid != request.job_uid) return forbidden();
  try {
    return {200, Json((handler.*method)(question)).dump(), "application/json"};
  } catch (const std::exception& error) {
    return {503, error.what()};
  }
}

Response respond(const Request& request, const std::string& installation_key, Handler& handler) {
  const std::string token = job_token(installation_key, request.job_uid);
  if (!same_secret(request.signature, sign(request, token))) return forbidden();
  return request.path == kLocatePath ? answer(request, handler, &Handler::locate)
                                     : answer(request, handler, &Handler::advance);
}

}  // namespace

Server::Server(const std::string& address, int port, std::string installation_key, Handler& handler,
               int threads, size_t max_request_bytes)
    : http_(std::make_unique<HttpServer>(
          address, port, threads, max_request_bytes, Routes{.post = {kLocatePath, kProgressPath}},
          [key = std::move(installation_key), &handler](const Request& request) {
            return respond(request, key, handler);
          })) {}

Server::~Server() = default;

int Server::port() const { return http_->port(); }

}  // namespace rankrun::link
