#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

// Where ranks are in their code, as seen from outside.
namespace rankrun::worker::inline protocol {

enum class Pose : uint8_t {
  Computing,
  Waiting,   // For other ranks.
  Returned,  // Or in MPI_Finalize.
  Failed,
  Unknown,
};

struct Stack {
  std::vector<int> ranks;
  Pose pose = Pose::Unknown;
  std::string summary;              // "all_reduce at train.py:88"
  std::vector<std::string> frames;  // Of one of the ranks, innermost first.
  std::string key;                  // With the two before the frames, what makes stacks equal.
};

// A rank has not left one call of a framework's for this long.
struct Wait {
  int rank = 0;
  int64_t seconds = 0;
  std::string gpu_call;    // If it is queued on a GPU, where it may only be behind a kernel.
  std::vector<int> peers;  // The members of its group, if they are known.
};

// Joins equal stacks, and puts those of the fewest ranks first.
void merge(std::vector<Stack>& stacks);

// "rank 3: read at data.py:17; ranks 0 to 2: all_reduce at train.py:88"
std::string in_one_line(const std::vector<Stack>& stacks);

inline constexpr size_t kMostStacksBytes = 256 << 10;

// With as many frames as fit.
std::string in_full(const std::vector<Stack>& stacks, size_t most_bytes);

// What a supervisor asks of its reader, the program of worker/stacks.
struct Target {
  int pid = 0;
  std::string folder;      // As in requests.h.
  int crashed_thread = 0;  // If that one is wanted, and not the first.
};

struct Look {
  std::vector<Target> targets;
  bool wants_stacks = false;
};

// For each target, with no rank in it.
struct Sighting {
  Wait wait;
  Stack stack;
};

}  // namespace rankrun::worker::inline protocol
