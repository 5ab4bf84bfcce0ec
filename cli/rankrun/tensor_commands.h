#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/api/job.h"

// The commands on tensor files. Each returns the program's exit code, and throws for a bad file.
namespace rankrun::cli {

// What `split` and `join` are told.
struct ShardFlags {
  std::string whole;   // A URI.
  std::string shards;  // A URI with {rank}.
  std::optional<std::string> key;
  std::string dtype;  // As an argument's, or empty.
  int ranks = 0;
  std::vector<std::string> mesh;  // Each as NAME=SIZE.
  std::vector<int> order;
  std::vector<std::string> splits;  // Each as AXIS or AXIS=NAME,NAME...
};

int inspect_command(const std::string& uri);
int split_command(const ShardFlags& flags);
int join_command(const ShardFlags& flags);

// The job that would do what `split` or `join` is told, so that one set of rules checks both. Its
// argument has the key and the dtype. Says why, and returns none, if the flags are not valid.
std::optional<Job> job_of(const ShardFlags& flags, bool writes_shards);

}  // namespace rankrun::cli
