#pragma once

#include <cstdint>
#include <stop_token>
#include <string>
#include <thread>

#include "operator/kube/client.h"

namespace rankrun::kube {

// What a Reflector fills. Its calls come from one thread.
class Store {
 public:
  virtual ~Store() = default;

  // A list is begin_list, put for each object, and end_list. One that breaks off begins again.
  virtual void begin_list() = 0;
  virtual void end_list(uint64_t version) = 0;

  virtual void put(const Json& object) = 0;
  virtual void erase(const Json& object) = 0;
};

// Keeps a store in step with a collection, from construction until destruction: it lists in pages,
// then watches, resumes from the last bookmark, and lists again when that is too old.
class Reflector {
 public:
  // An empty selector takes every object. `store` must outlive the reflector.
  Reflector(const Client& client, std::string collection, std::string label_selector, Store& store);

 private:
  void run(const Client& client, const std::stop_token& stop);
  void list(const Client& client);
  void watch(const Client& client);
  Query selecting(Query query) const;

  const std::string collection_;
  const std::string label_selector_;
  Store& store_;
  std::string version_;  // Where the next watch starts. Empty when a list is due.
  std::jthread thread_;
};

}  // namespace rankrun::kube
