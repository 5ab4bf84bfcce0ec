#pragma once

#include <algorithm>
#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "operator/kube/log.h"
#include "operator/kube/reflector.h"

namespace rankrun::kube {

// The objects of one kind, by key_of(), each reduced to an immutable Record. A later version always
// wins, so the program's own writes can be entered before the watch brings them. Thread-safe.
template <typename Record>
class Cache : public Store {
 public:
  using Pointer = std::shared_ptr<const Record>;

  // `previous` is the record under the same key, or null. An object that throws is left out.
  using Reader = std::function<Record(const Json& object, const Record* previous)>;

  // Called for each change with the cache locked, so it must not call the cache.
  using Listener = std::function<void(const Pointer& record, bool erased)>;

  explicit Cache(Reader reader) : reader_(std::move(reader)) {}

  // Whether a whole list has arrived.
  bool synced() const { return synced_; }

  // Replaces the listener, and tells the new one, if any, of every record.
  void listen(Listener listener) {
    const std::scoped_lock lock(mutex_);
    listener_ = std::move(listener);
    for (const auto& [key, entry] : entries_) notify(entry.record, false);
  }

  Pointer find(const std::string& key) const {
    const std::scoped_lock lock(mutex_);
    const auto found = entries_.find(key);
    return found == entries_.end() ? nullptr : found->second.record;
  }

  std::vector<Pointer> with_prefix(const std::string& prefix) const {
    const std::scoped_lock lock(mutex_);
    std::vector<Pointer> records;
    for (auto it = entries_.lower_bound(prefix);
         it != entries_.end() && it->first.starts_with(prefix); ++it) {
      records.push_back(it->second.record);
    }
    return records;
  }

  // Enters an object that a request returned, and gives its record. Throws what the reader throws.
  Pointer observe(const Json& object) {
    const uint64_t version = version_of(object);
    Pointer record = read(object);
    const std::scoped_lock lock(mutex_);
    // If the watch is past this version, it may have seen the object's deletion.
    if (version > watched_) store(key_of(object), record, version);
    return record;
  }

  void begin_list() override {
    const std::scoped_lock lock(mutex_);
    for (auto& [key, entry] : entries_) entry.listed = false;
  }

  void end_list(uint64_t version) override {
    const std::scoped_lock lock(mutex_);
    std::erase_if(entries_, [&](const auto& item) {
      const bool gone = !item.second.listed && item.second.version <= version;
      if (gone) notify(item.second.record, true);
      return gone;
    });
    watched_ = version;
    synced_ = true;
  }

  void put(const Json& object) override {
    const uint64_t version = version_of(object);
    const Pointer record = try_read(object);
    const std::scoped_lock lock(mutex_);
    if (record) store(key_of(object), record, version).listed = true;
    watched_ = std::max(watched_, version);
  }

  void erase(const Json& object) override {
    const uint64_t version = version_of(object);
    const Pointer last = try_read(object);
    const std::scoped_lock lock(mutex_);
    watched_ = std::max(watched_, version);
    const auto found = entries_.find(key_of(object));
    if (found == entries_.end() || found->second.version > version) return;
    notify(last ? last : found->second.record, true);
    entries_.erase(found);
  }

 private:
  struct Entry {
    Pointer record;
    uint64_t version = 0;
    bool listed = false;
  };

  Pointer read(const Json& object) const {
    return std::make_shared<Record>(reader_(object, find(key_of(object)).get()));
  }

  Pointer try_read(const Json& object) const {
    try {
      return read(object);
    } catch (const std::exception& error) {
      log::warning("cannot read an object", {{"object", key_of(object)}, {"error", error.what()}});
      return nullptr;
    }
  }

  Entry& store(const std::string& key, const Pointer& record, uint64_t version) {
    Entry& entry = entries_[key];
    if (version > entry.version) {
      entry.record = record;
      entry.version = version;
      notify(record, false);
    }
    return entry;
  }

  void notify(const Pointer& record, bool erased) const {
    if (listener_) listener_(record, erased);
  }

  const Reader reader_;
  mutable std::mutex mutex_;
  std::map<std::string, Entry> entries_;
  Listener listener_;
  uint64_t watched_ = 0;  // The latest version that the list or watch has brought.
  std::atomic<bool> synced_ = false;
};

}  // namespace rankrun::kube
