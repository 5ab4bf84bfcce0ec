#pragma once

#include <string>

namespace rankrun {

class Communicator {
 public:
  virtual ~Communicator() = default;

  // For the report: "mpich" or "nccl", with the version.
  virtual std::string transport() const = 0;

  // Waits until all work on the device's stream is done, and throws if a collective in it failed.
  virtual void wait() = 0;

  // Ends an orderly run. Every rank calls it on the world communicator, as its last operation.
  virtual void finish() = 0;
};

}  // namespace rankrun
