#include "operator/kube/events.h"

#include <nlohmann/json.hpp>

#include "common/base/crypto.h"
#include "common/base/text.h"
#include "operator/kube/log.h"

namespace rankrun::kube {
namespace {

constexpr size_t kMaxBacklog = 4096;
constexpr size_t kMaxMessageBytes = 1024;

}  // namespace

EventRecorder::EventRecorder(Client client, std::string component)
    : client_(std::move(client)),
      component_(std::move(component)),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

EventRecorder::~EventRecorder() {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, std::chrono::seconds(2), [this] { return backlog_.empty(); });
}

void EventRecorder::record(ObjectReference about, Event event) {
  event.message = printable(visible(redact_text(event.message)), kMaxMessageBytes);
  const std::scoped_lock lock(mutex_);
  if (backlog_.size() >= kMaxBacklog) return;
  backlog_.push_back({std::move(about), std::move(event), now()});
  changed_.notify_all();
}

void EventRecorder::run(const std::stop_token& stop) {
  const Client client = client_.until(stop);
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [this] { return !backlog_.empty(); }) &&
         !stop.stop_requested()) {
    const Entry entry = backlog_.front();
    lock.unlock();
    try {
      write(client, entry);
    } catch (const std::exception& error) {
      log::warning("dropped an event", {{"reason", entry.event.reason}, {"error", error.what()}});
    }
    lock.lock();
    backlog_.pop_front();
    changed_.notify_all();
  }
}

void EventRecorder::write(const Client& client, const Entry& entry) const {
  const ObjectReference& about = entry.about;
  // Lists are sorted by name, and an Event's own time has whole seconds only.
  const std::string name =
      fmt::format("{}.{:x}{}", about.uid, entry.time.time_since_epoch().count(), random_hex(2));
  client.create(kEvents.path(about.name_space),
                {{"apiVersion", "v1"},
                 {"kind", "Event"},
                 {"metadata", {{"name", name}}},
                 {"involvedObject",
                  {{"apiVersion", about.api_version},
                   {"kind", about.kind},
                   {"namespace", about.name_space},
                   {"name", about.name},
                   {"uid", about.uid}}},
                 {"type", entry.event.warning ? "Warning" : "Normal"},
                 {"reason", entry.event.reason},
                 {"message", entry.event.message},
                 {"source", {{"component", component_}}},
                 {"firstTimestamp", format_time(entry.time)},
                 {"lastTimestamp", format_time(entry.time)},
                 {"count", 1}});
}

}  // namespace rankrun::kube
