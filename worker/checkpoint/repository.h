#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "data/storage/storage.h"
#include "worker/checkpoint/manifest.h"

namespace rankrun::worker::checkpoint {

// The checkpoints at one URI. A checkpoint exists once its manifest does, which is stored last.
// Whatever is missing or damaged is a BadInput.
class Repository {
 public:
  explicit Repository(storage::Uri folder) : folder_(std::move(folder)) {}

  const storage::Uri& folder() const { return folder_; }

  // The next two go by what this finds.
  void list();
  const std::set<int64_t, std::greater<>>& numbers() const { return numbers_; }
  void check_whole(const Manifest& manifest) const;

  Manifest read(int64_t number) const;

  // Into a new file, which it checks.
  void fetch(const File& file, const std::string& path) const;
  void store(const File& file, const std::string& path, const storage::Writer& writer) const;
  std::unique_ptr<storage::Staged> stage(const Manifest& manifest, const storage::Writer& writer);

  // Leaves word of all that is about to be staged, for whoever comes next.
  void announce(const Manifest& manifest, const storage::Writer& writer) const;

  // Destroys that staging, so that it neither stays for ever nor is published late.
  void discard_announced() const;
  void remove_announcement() const;

  // Removes what list() has found and these do not need, unless it is newer than they are.
  void prune(const std::vector<Manifest>& kept) const;

 private:
  const storage::Uri folder_;
  std::set<int64_t, std::greater<>> numbers_;
  std::map<std::string, uint64_t> objects_;  // With their sizes.
  std::string staged_text_;
};

// Of a file on this machine.
std::string sha256_of(const std::string& path);

}  // namespace rankrun::worker::checkpoint
