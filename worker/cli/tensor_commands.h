#pragma once

#include <optional>
#include <string>
#include <vector>

// The commands on tensor files. Each returns the program's exit code, and throws for a bad file.
namespace rankrun {

// What `split` and `join` are told.
struct ShardFlags {
  std::string whole;   // A URI.
  std::string shards;  // A URI with {rank}.
  std::optional<std::string> key;
  int ranks = 0;
  std::vector<std::string> mesh;  // Each as NAME=SIZE.
  std::vector<int> order;
  std::vector<std::string> splits;  // Each as AXIS or AXIS=NAME,NAME...
};

int inspect_command(const std::string& uri);
int split_command(const ShardFlags& flags);
int join_command(const ShardFlags& flags);

}  // namespace rankrun
