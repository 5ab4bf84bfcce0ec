#pragma once

#include <string>

namespace rankrun::worker::inline protocol {

// Where one rank stands in its attempt. Its world is its group.
struct Placement {
  int rank = 0;
  int world_size = 1;
  int attempt = 1;

  // Among its world's ranks in its pod.
  int local_rank = 0;
  int local_size = 1;

  // Among all ranks that share its memory and GPUs: its pod's, or in a local run, all of them.
  int host_rank = 0;
  int host_size = 1;

  // A local run: every rank is on this machine, and nothing may listen beyond loopback.
  bool single_machine = false;

  int group = 0;
};

// The key-value store that a group's ranks share. Values are any bytes.
class Store {
 public:
  virtual ~Store() = default;

  // Every rank can get the value after the next barrier.
  virtual void put(const std::string& key, const std::string& value) = 0;

  // Returns when all ranks have called it.
  virtual void barrier() = 0;

  // Throws SystemError if no rank put the key before the last barrier.
  virtual std::string get(const std::string& key) = 0;
};

}  // namespace rankrun::worker::inline protocol
