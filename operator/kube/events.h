#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <string>
#include <thread>

#include "common/base/time.h"
#include "operator/kube/client.h"

namespace rankrun::kube {

struct ObjectReference {
  std::string api_version;
  std::string kind;
  std::string name_space;
  std::string name;
  std::string uid;
};

struct Event {
  bool warning = false;
  std::string reason;
  std::string message;

  bool operator==(const Event&) const = default;
};

// Writes Events in the background, in order, so that nothing waits for them. They are best effort:
// one that is refused, or that finds a long backlog, is dropped. Thread-safe.
class EventRecorder {
 public:
  EventRecorder(Client client, std::string component);

  // Spends up to two seconds on the backlog.
  ~EventRecorder();

  void record(ObjectReference about, Event event);

 private:
  struct Entry {
    ObjectReference about;
    Event event;
    Time time;
  };

  void run(const std::stop_token& stop);
  void write(const Client& client, const Entry& entry) const;

  const Client client_;
  const std::string component_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<Entry> backlog_;  // Its first entry is being written.
  std::jthread thread_;
};

}  // namespace rankrun::kube
