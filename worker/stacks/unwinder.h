#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/base/fd.h"
#include "worker/stacks/tracer.h"

struct Dwfl;

// Native stacks, by elfutils.
namespace rankrun::worker::stacks {

struct Frame {
  std::string function;  // Without parameters. Empty if it has no symbol.
  std::string library;   // The file's name alone.
  uint64_t code = 0;
  uint64_t stack = 0;
  bool is_interrupted =
      false;  // `code` is where it runs, or where a signal came. Or else it calls.
};

using Frames = std::vector<Frame>;  // Innermost first.

// For one process.
class Unwinder {
 public:
  // Throws SystemError if the process may not be read.
  explicit Unwinder(pid_t process);
  Unwinder(const Unwinder&) = delete;
  Unwinder& operator=(const Unwinder&) = delete;
  ~Unwinder();

  // Learns of the libraries that it has loaded since.
  void refresh();

  // A thread that sleeps is read as it lies, since to stop it can make a system call fail. One
  // that runs is read only if `may_stop`.
  Frames frames_of(pid_t thread, bool may_stop);
  Frames frames_in(pid_t thread, const Snapshot& snapshot);

  // "ring.c:14", if the library has debug information.
  std::string source_of(const Frame& frame) const;

  std::optional<uint64_t> word_at(uint64_t address) const;

 private:
  struct Callbacks;

  bool unwind(pid_t thread, const Snapshot& start, bool has_registers, Frames& frames);

  const pid_t process_;
  const Fd memory_;
  Dwfl* dwfl_ = nullptr;
  const Snapshot* start_ = nullptr;  // While it unwinds, as the next.
  bool has_registers_ = false;
};

}  // namespace rankrun::worker::stacks
