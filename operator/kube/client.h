#pragma once

#include <functional>
#include <memory>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>

#include "common/base/error.h"
#include "operator/kube/connection.h"
#include "operator/kube/object.h"

namespace rankrun::kube {

// The API server refused a request, or did not answer.
class ApiError : public Error {
 public:
  // `status` is the Status object that came with the refusal, if one did.
  ApiError(int code, const Json& status, std::string_view otherwise);

  int code() const { return code_; }  // The HTTP status, or 0 with no answer.
  bool not_found() const { return code_ == 404; }
  bool conflict() const { return code_ == 409; }
  bool already_exists() const { return already_exists_; }

  // Whether the trouble is the server's or the network's, rather than the request's.
  bool transient() const { return code_ == 0 || code_ == 429 || code_ >= 500; }

 private:
  int code_;
  bool already_exists_;
};

// Whether a deleted object goes at once, or stays until its dependents have gone.
enum class Cascade { Background, Foreground };

// REST calls over a pool of connections, which copies of a client share. Thread-safe.
//
// A call is repeated a few times if it gets no answer or is told to come back (Retry-After), and
// once with a fresh credential after a 401. So a write may arrive twice: give each object a name,
// and each update a resourceVersion. Writes ask for strict field validation.
class Client {
 public:
  // Told of every response. The code is 0 where none came.
  using Observer = std::function<void(std::string_view method, int code)>;

  explicit Client(const Config& config, Observer observer = {});

  // A copy whose calls end at once, with an ApiError, when `stop` is requested.
  Client until(std::stop_token stop) const;

  // A copy whose calls give up after `silence` without progress, and are not repeated.
  Client hurried(Delay silence) const;

  // A copy in whose answers the lists with these names are empty. The names must outlive it.
  Client ignoring(std::span<const std::string_view> lists) const;

  Json get(const std::string& path, Query query = {}) const;
  Json find(const std::string& path) const;  // Null if there is no such object.
  Json create(const std::string& collection, const Json& object) const;
  Json update(const std::string& path, const Json& object) const;

  Json merge_patch(const std::string& path, const Json& patch) const;  // Null if there is none.

  // Deletes the object if it has this UID, or whatever it has if that is empty. Returns the
  // server's answer, or null if that object was gone already.
  Json remove(const std::string& path, const std::string& uid,
              Cascade cascade = Cascade::Background) const;

  // That the server has no such collection is no error.
  void remove_all(const std::string& collection, const std::string& label_selector) const;

  // Passes on each line of an answer that is no JSON object, such as a log, as it comes.
  void read_lines(const std::string& path, Query query,
                  const std::function<void(std::string_view line)>& on_line) const;

  // Passes on each event until the server ends the watch. An ERROR event is thrown.
  void watch(const std::string& collection, Query query,
             const std::function<void(std::string_view type, const Json& object)>& on_event) const;

 private:
  class Pool;

  Json call_if_there(const Request& request) const;
  Json call(const Request& request) const;
  Response send(const Request& request) const;

  std::shared_ptr<Pool> pool_;
  std::stop_token stop_;
  Delay silence_ = std::chrono::seconds(30);
  int retries_ = 5;
  std::span<const std::string_view> ignored_;
};

}  // namespace rankrun::kube
