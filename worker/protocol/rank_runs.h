#pragma once

#include <vector>

// A list of ranks as it travels. Its runs are few, however large a group is.
namespace rankrun::worker::inline protocol {

struct RankRun {
  int first = 0;
  int step = 0;
  int count = 0;

  bool operator==(const RankRun&) const = default;
};

std::vector<RankRun> runs_of(const std::vector<int>& ranks);

// Throws SystemError for ranks that no job has, or for too many.
std::vector<int> ranks_in(const std::vector<RankRun>& runs);

}  // namespace rankrun::worker::inline protocol
