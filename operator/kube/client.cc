#include "operator/kube/client.h"

#include <nlohmann/json.hpp>

#include <mutex>
#include <vector>

#include "common/base/text.h"
#include "operator/kube/trimming.h"

namespace rankrun::kube {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMaxIdleConnections = 24;
constexpr std::chrono::seconds kWatchDuration = 5min;

Json parse_or_discard(std::string_view body) {
  return Json::parse(body, nullptr, /*allow_exceptions=*/false);
}

Json parse_answer(std::string_view body, std::span<const std::string_view> ignored) {
  Json answer = parse_or_discard(with_empty_lists(body, ignored));
  if (!answer.is_object()) throw ApiError(0, {}, "the API server's answer is not a JSON object");
  return answer;
}

std::string message_in(const Json& status, std::string_view otherwise) {
  const std::string message = text(status, {"message"});
  return printable(message.empty() ? otherwise : message, 4096);
}

Request write_request(const char* method, const std::string& path, const Json& object) {
  return {method, path, {{"fieldValidation", "Strict"}}, json_text(object)};
}

}  // namespace

ApiError::ApiError(int code, const Json& status, std::string_view otherwise)
    : Error(code == 401 || code == 403 ? Reason::AccessDenied : Reason::SystemError, "{}",
            message_in(status, otherwise)),
      code_(code),
      already_exists_(text(status, {"reason"}) == "AlreadyExists") {}

class Client::Pool {
 public:
  Pool(const Config& config, Observer observer)
      : server_(config.server), credentials_(config), observer_(std::move(observer)) {}

  Response send(const Request& request, Delay silence, const std::stop_token& stop) {
    const std::shared_ptr<const Credential> credential = credentials_.current();
    std::unique_ptr<Connection> connection = take(*credential);
    Response response = connection->send(request, credential->token, silence, stop);
    if (observer_) observer_(request.method, response.code);
    if (response.code == 401) credentials_.discard(credential);
    if (response.code != 0) keep(std::move(connection));
    return response;
  }

 private:
  std::unique_ptr<Connection> take(const Credential& credential) {
    for (const std::scoped_lock lock(mutex_); !idle_.empty();) {
      std::unique_ptr<Connection> connection = std::move(idle_.back());
      idle_.pop_back();
      if (connection->fits(credential)) return connection;
    }
    return std::make_unique<Connection>(server_, credential);
  }

  void keep(std::unique_ptr<Connection> connection) {
    const std::scoped_lock lock(mutex_);
    if (idle_.size() < kMaxIdleConnections) idle_.push_back(std::move(connection));
  }

  const Server server_;
  Credentials credentials_;
  const Observer observer_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Connection>> idle_;
};

Client::Client(const Config& config, Observer observer)
    : pool_(std::make_shared<Pool>(config, std::move(observer))) {}

Client Client::until(std::stop_token stop) const {
  Client copy = *this;
  copy.stop_ = std::move(stop);
  return copy;
}

Client Client::hurried(Delay silence) const {
  Client copy = *this;
  copy.silence_ = silence;
  copy.retries_ = 0;
  return copy;
}

Client Client::ignoring(std::span<const std::string_view> lists) const {
  Client copy = *this;
  copy.ignored_ = lists;
  return copy;
}

Json Client::get(const std::string& path, Query query) const {
  return call({"GET", path, std::move(query)});
}

Json Client::find(const std::string& path) const { return call_if_there({"GET", path}); }

Json Client::create(const std::string& collection, const Json& object) const {
  return call(write_request("POST", collection, object));
}

Json Client::update(const std::string& path, const Json& object) const {
  return call(write_request("PUT", path, object));
}

Json Client::merge_patch(const std::string& path, const Json& patch) const {
  return call_if_there(write_request("PATCH", path, patch));
}

Json Client::remove(const std::string& path, const std::string& uid, Cascade cascade) const {
  Json options = {
      {"propagationPolicy", cascade == Cascade::Foreground ? "Foreground" : "Background"}};
  if (!uid.empty()) options["preconditions"]["uid"] = uid;
  try {
    return call_if_there({"DELETE", path, {}, options.dump()});
  } catch (const ApiError& error) {
    if (error.conflict()) return nullptr;
    throw;
  }
}

void Client::remove_all(const std::string& collection, const std::string& label_selector) const {
  call_if_there({"DELETE", collection, {{"labelSelector", label_selector}}});
}

void Client::read_lines(const std::string& path, Query query,
                        const std::function<void(std::string_view)>& on_line) const {
  std::string partial;
  const auto receiver = [&](std::string_view bytes) {
    for (size_t end = 0; (end = bytes.find('\n')) != bytes.npos; bytes.remove_prefix(end + 1)) {
      on_line(std::exchange(partial, {}).append(bytes, 0, end));
    }
    partial += bytes;
  };
  send({"GET", path, std::move(query), "", receiver});
  if (!partial.empty()) on_line(partial);
}

void Client::watch(const std::string& collection, Query query,
                   const std::function<void(std::string_view, const Json&)>& on_event) const {
  query["watch"] = "true";
  query["timeoutSeconds"] = std::to_string(kWatchDuration.count());
  Client patient = *this;
  patient.silence_ += kWatchDuration;
  patient.read_lines(collection, std::move(query), [&](std::string_view line) {
    const Json event = parse_answer(line, ignored_);
    const std::string type = text(event, {"type"});
    const Json& object = field(event, {"object"});
    if (type == "ERROR") throw ApiError(integer(object, {"code"}), object, "the watch failed");
    on_event(type, object);
  });
}

Json Client::call_if_there(const Request& request) const {
  try {
    return call(request);
  } catch (const ApiError& error) {
    if (error.not_found()) return nullptr;
    throw;
  }
}

Json Client::call(const Request& request) const {
  return parse_answer(send(request).body, ignored_);
}

Response Client::send(const Request& request) const {
  Backoff backoff(50ms, 2s);
  for (int retry = 0;; ++retry) {
    Response response = pool_->send(request, silence_, stop_);
    if (response.code == 401) response = pool_->send(request, silence_, stop_);
    if (response.code / 100 == 2) return response;

    // A stream that broke must resume from where it got to, which only the caller knows.
    const bool repeat =
        response.code == 0 ? !request.receiver : response.code == 429 || response.retry_after;
    if (repeat && retry < retries_ &&
        sleep_for(response.retry_after.value_or(0ms) + backoff.next(), stop_)) {
      continue;
    }
    if (response.code == 0) throw ApiError(0, {}, response.body);
    throw ApiError(response.code, parse_or_discard(response.body),
                   fmt::format("{} {}: HTTP {}", request.method, request.path, response.code));
  }
}

}  // namespace rankrun::kube
