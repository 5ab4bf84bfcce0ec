#pragma once

#include <string>

namespace rankrun {

// The key-value store that an attempt's ranks share. Values are any bytes.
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

}  // namespace rankrun
