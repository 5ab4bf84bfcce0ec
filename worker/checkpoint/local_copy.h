#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>

#include "worker/checkpoint/repository.h"

namespace rankrun::worker::checkpoint {

// The folder in which a pod's ranks work, and beside it a copy of each content that the last
// checkpoint has and this pod has seen. The copies outlast an attempt.
class LocalCopy {
 public:
  explicit LocalCopy(std::string folder);

  // Makes the folder that checkpoint, and returns how many bytes were not here. Throws BadInput if
  // those are damaged.
  uint64_t restore(const Manifest& manifest, const Repository& repository);

  // While the ranks wait: copies what they have written. It also removes what other pods' ranks had
  // removed before `last`.
  void copy(const Manifest& last);

  // Afterwards, at leisure.
  Changes changes();

  std::string path_of(const std::string& sha256) const { return copies_ + '/' + sha256; }

  // Drops the copies that this one does not need.
  void keep_only(const Manifest& manifest) const;

 private:
  // What shows that a file has not been written since.
  struct Stamp {
    std::array<int64_t, 4> fields{};
    bool is_sure = false;  // A file that is open for writing may be mapped, and change unseen.
  };
  struct Seen {
    Stamp stamp;
    std::string sha256;
  };
  struct Draft {
    std::string name;
    uint64_t size = 0;
    Stamp stamp;
    std::string path;
  };

  static Stamp stamp_of(const std::string& path);
  void note_removal(const std::string& name);

  const std::string folder_;
  const std::string copies_ = folder_ + "-copies";
  std::map<std::string, Seen> seen_;
  std::vector<Draft> drafts_;
  std::vector<std::string> removed_;
};

}  // namespace rankrun::worker::checkpoint
