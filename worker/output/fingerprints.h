#pragma once

#include <mutex>

#include "data/folders/listing.h"
#include "worker/protocol/setup.h"

// What a later job compares, to tell whether an item would give the same result again.
namespace rankrun::worker::output {

// What changes when the file does: its ETag on S3, and on a volume its checksum or, if it is large,
// its size and time. Empty if it is missing or that cannot be known.
std::string stamp_of(const storage::Uri& uri);

// Any thread may call it.
class Fingerprints {
 public:
  explicit Fingerprints(const Setup& setup) : setup_(setup) {}

  // A digest of all that one rank's part in an item depends on. Empty if something of that cannot
  // be known. Take it before reading: a file that changes in between then counts as changed.
  std::string of(int rank, const std::string& item);

 private:
  void load_common();
  std::string common() const;
  std::string stamp_command() const;
  std::string stamps_of(const std::vector<std::string>& reads, int rank,
                        const std::string& item) const;
  std::string stamp_folder(const storage::Uri& folder, bool is_code) const;
  std::string stamp_local_code(const std::string& path) const;

  const Setup& setup_;
  const Spec& spec_ = setup_.job.spec;
  std::once_flag is_loaded_;
  folders::OwnOutputs own_;
  std::string common_;
};

}  // namespace rankrun::worker::output
