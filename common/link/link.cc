#include "common/link/link.h"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "common/api/worker.h"
#include "common/base/crypto.h"
#include "common/base/error.h"
#include "common/base/text.h"

namespace rankrun::link {
namespace {

constexpr const char* kJobHeader = "rankrun-job";
constexpr const char* kSignatureHeader = "rankrun-signature";

std::string header(const net::Headers& headers, const char* name) {
  return headers.contains(name) ? headers.at(name) : "";
}

std::string sign(const net::Request& request, const std::string& token) {
  return hmac_sha256(token, request.path + '\n' + request.body);
}

std::string sign(const net::Response& response, const net::Request& request,
                 const std::string& token) {
  return hmac_sha256(token, fmt::format("answer\n{}\n{}", header(request.headers, kSignatureHeader),
                                        response.body));
}

// Hides a secret in hexadecimal from all who lack the token, or shows a hidden one again. Each
// request brings a fresh nonce, of the secret's length.
std::string toggle_mask(std::string secret, const std::string& token, const std::string& nonce) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  const std::string mask = hmac_sha256(token, "mask\n" + nonce);
  for (size_t i = 0; i < std::min({secret.size(), nonce.size(), mask.size()}); ++i) {
    secret[i] = kDigits.at(kDigits.find(secret[i]) ^ kDigits.find(mask[i]));
  }
  return secret;
}

net::Response forbidden() { return {403, "the request is not signed with its job's token"}; }

template <typename Question, typename Answer>
net::Response answer(const net::Request& request, const std::string& token, Handler& handler,
                     Answer (Handler::*method)(const Question&)) {
  Question question;
  std::string nonce;
  try {
    const Json body = Json::parse(request.body);
    body.get_to(question);
    nonce = body.value("nonce", "");
  } catch (const std::exception& error) {
    return {400, error.what()};
  }
  if (question.caller.job_uid != header(request.headers, kJobHeader)) return forbidden();
  try {
    Answer result = (handler.*method)(question);
    if constexpr (std::is_same_v<Answer, Location>) {
      result.attempt_key = toggle_mask(result.attempt_key, token, nonce);
    }
    net::Response response{200, Json(result).dump(), "application/json"};
    response.headers[kSignatureHeader] = sign(response, request, token);
    return response;
  } catch (const std::exception& error) {
    return {503, error.what()};
  }
}

}  // namespace

net::Request signed_request(std::string path, std::string body, const std::string& job_uid,
                            const std::string& token) {
  net::Request request{std::move(path), std::move(body), {{kJobHeader, job_uid}}};
  request.headers[kSignatureHeader] = sign(request, token);
  return request;
}

Location Client::locate(const LocateRequest& request) const {
  const std::string nonce = random_hex(32);
  Location location = ask(kLocatePath, request.caller, request, nonce);
  location.attempt_key = toggle_mask(location.attempt_key, token_, nonce);
  return location;
}

Verdict Client::advance(const Progress& progress) const {
  return ask(kProgressPath, progress.caller, progress, random_hex(16)).get<Verdict>();
}

// With the nonce, no earlier answer's signature fits.
Json Client::ask(const char* path, const Caller& caller, Json body,
                 const std::string& nonce) const {
  body["nonce"] = nonce;
  const net::Request request = signed_request(path, json_text(body), caller.job_uid, token_);
  net::Response response;
  try {
    response = net::post(endpoint_, request);
  } catch (const Error& error) {
    throw error.within(fmt::format("the operator at {} does not answer", endpoint_));
  }
  if (response.status != 200) {
    throw Error(response.status == 403 ? Reason::AccessDenied : Reason::SystemError,
                "the operator at {} answers {}: {}", endpoint_, response.status,
                printable(response.body, 300));
  }
  if (!same_secret(header(response.headers, kSignatureHeader), sign(response, request, token_))) {
    throw Error(Reason::SystemError, "the answer from {} is not signed with the job's token",
                endpoint_);
  }
  return Json::parse(response.body);
}

net::HttpServer serve(const std::string& address, int port, std::string installation_key,
                      Handler& handler, int threads, size_t max_request_bytes) {
  const auto respond = [key = std::move(installation_key), &handler](const net::Request& request) {
    const std::string token = job_token(key, header(request.headers, kJobHeader));
    if (!same_secret(header(request.headers, kSignatureHeader), sign(request, token))) {
      return forbidden();
    }
    return request.path == kLocatePath ? answer(request, token, handler, &Handler::locate)
                                       : answer(request, token, handler, &Handler::advance);
  };
  return {address, port, threads, max_request_bytes, {.post = {kLocatePath, kProgressPath}},
          respond};
}

}  // namespace rankrun::link
