#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

// What a checkpoint holds. docs/guides/checkpoints.md has the stored form.
namespace rankrun::worker::checkpoint {

struct File {
  uint64_t size = 0;
  std::string sha256;
  int64_t stored_with = 0;  // The checkpoint that first had these bytes.

  // Its path below the job's URI. A name is never used again once it has been removed.
  std::string object() const;
};

struct Manifest {
  int64_t number = 0;  // From 1. With 0 it stands for an empty folder.
  std::string job_uid;
  std::string job_name;
  int attempt = 0;
  std::string time;
  std::map<std::string, File> files;

  uint64_t bytes() const;
};

std::string text_of(const Manifest& manifest);

// Throws BadInput.
Manifest parse_manifest(std::string_view text);

// What one pod's ranks have done in their folder since the last checkpoint.
struct Changes {
  std::map<std::string, File> written;
  std::vector<std::string> removed;  // Files, and folders, whose names end in a slash.
};

// Makes the last checkpoint's files what they would be if all pods had worked in one folder, and
// returns the pod that is to store each new content, by its digest. `manifest` has its new number.
// Throws BadModule if the changes contradict each other.
std::map<std::string, int> apply(const std::vector<Changes>& by_pod, Manifest& manifest);

}  // namespace rankrun::worker::checkpoint
