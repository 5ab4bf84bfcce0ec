#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "common/api/status.h"

namespace rankrun::console {

// What a supervisor puts before a line of a rank's.
struct RankLabel {
  int rank = 0;      // Among all of the job's.
  std::string text;  // "[rank 2] " or "[group 1, rank 0] ".
};

std::optional<RankLabel> rank_label(std::string_view line, int group_size);

// Shows the pods' output on standard error, with each Python traceback only once. Thread-safe.
class Transcript {
 public:
  explicit Transcript(int group_size) : group_size_(group_size) {}

  // A line without its end.
  void add(std::string_view line);

  // Says which ranks had the tracebacks that it has left out.
  void finish(const std::string& job);

  // The status without a traceback in its failure's message that has been shown.
  Status abridged(Status status);

 private:
  // One rank's output.
  struct Source {
    std::string held;  // A traceback so far, as it would be shown,
    std::string key;   // and without what differs between ranks.
    bool has_repeated = false;
  };

  struct Cause {
    std::string exception;
    std::set<int> ranks;
  };

  void end_traceback(int rank, Source& source, std::string_view exception);

  const int group_size_;
  std::mutex mutex_;
  std::map<int, Source> sources_;
  std::map<std::string, Cause> causes_;  // By key.
};

}  // namespace rankrun::console
