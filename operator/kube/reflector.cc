#include "operator/kube/reflector.h"

#include <nlohmann/json.hpp>

#include "operator/kube/log.h"

namespace rankrun::kube {
namespace {

using namespace std::chrono_literals;

// A page is parsed whole, so its size sets the peak of memory.
constexpr const char* kPageSize = "100";

// The version is too old for the server (410), or newer than any that it has (504).
bool needs_list(const ApiError& error) { return error.code() == 410 || error.code() == 504; }

}  // namespace

Reflector::Reflector(const Client& client, std::string collection, std::string label_selector,
                     Store& store)
    : collection_(std::move(collection)),
      label_selector_(std::move(label_selector)),
      store_(store),
      thread_([this, client](const std::stop_token& stop) { run(client.until(stop), stop); }) {}

void Reflector::run(const Client& client, const std::stop_token& stop) {
  Backoff backoff(50ms, 5s);
  do {
    const Clock::time_point start = Clock::now();
    try {
      if (version_.empty()) list(client);
      watch(client);
    } catch (const std::exception& error) {
      if (stop.stop_requested()) return;
      const auto* refusal = dynamic_cast<const ApiError*>(&error);
      if (refusal != nullptr && needs_list(*refusal)) version_.clear();
      log::warning("cannot watch", {{"collection", collection_}, {"error", error.what()}});
    }
    if (Clock::now() - start > 10s) backoff.reset();
  } while (sleep_for(backoff.next(), stop));
}

void Reflector::list(const Client& client) {
  store_.begin_list();
  Query query = selecting({{"limit", kPageSize}});
  Json page;
  do {
    page = client.get(collection_, query);
    for (const Json& object : field(page, {"items"})) store_.put(object);
    query["continue"] = text(page, {"metadata", "continue"});
  } while (!query["continue"].empty());
  store_.end_list(version_of(page));
  version_ = text(page, {"metadata", "resourceVersion"});
}

void Reflector::watch(const Client& client) {
  const Query query = selecting({{"resourceVersion", version_}, {"allowWatchBookmarks", "true"}});
  client.watch(collection_, query, [this](std::string_view type, const Json& object) {
    if (type == "ADDED" || type == "MODIFIED") store_.put(object);
    if (type == "DELETED") store_.erase(object);
    version_ = text(object, {"metadata", "resourceVersion"});
  });
}

Query Reflector::selecting(Query query) const {
  if (!label_selector_.empty()) query["labelSelector"] = label_selector_;
  return query;
}

}  // namespace rankrun::kube
