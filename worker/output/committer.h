#pragma once

#include <memory>
#include <string>
#include <vector>

#include "data/sharding/tensor_file.h"
#include "data/storage/copy.h"
#include "data/storage/ranges.h"
#include "worker/output/report.h"
#include "worker/protocol/link.h"
#include "worker/protocol/setup.h"

namespace rankrun::worker::output {

// Takes the outputs of one rank's calls. None is visible until the committer has it published.
//
// The session calls these in their order here, on every rank of the group.
class Committer {
 public:
  virtual ~Committer() = default;

  // Comes first in each call, where the referee sees a rank that hangs. Meeting took that long.
  virtual void begin(double /*meet_seconds*/) {}

  OutputRecord put(const storage::Uri& uri, std::unique_ptr<sharding::EncodedFile> file) {
    OutputRecord record{uri.redacted(), storage::total_size(file->pieces()),
                        storage::checksum(file->pieces()), file->tensors()};
    for (KeyedTensor& each : record.tensors) each.tensor.data = nullptr;
    take(uri, std::move(file));
    return record;
  }

  // The files must stay where they are until commit() has returned, or for a job, end().
  std::vector<OutputRecord> put(FolderFiles folder) {
    std::vector<OutputRecord> records;
    records.reserve(folder.files.size());
    for (const auto& [name, size, checksum] : folder.files) {
      records.push_back({folder.uri + name, size, checksum});
    }
    take(std::move(folder));
    return records;
  }

  // Begins a file whose parts any rank may write, and returns its handle.
  virtual std::string begin_parts(const storage::Uri& uri) = 0;
  virtual void adopt(const storage::Uri& uri, const std::vector<std::string>& receipts) = 0;

  // The call has put in all that it has, which may be nothing. Returns only if all ranks have made
  // the same collective calls.
  virtual void commit(const Turn& turn, RankRecord record) = 0;

  // The function is unloaded, and the session ends.
  virtual void end() = 0;

 private:
  virtual void take(const storage::Uri& uri, std::unique_ptr<sharding::EncodedFile> file) = 0;
  virtual void take(FolderFiles folder) = 0;
};

// For a job's one call, which is published with the operator's grant. The arguments must outlive
// it.
std::unique_ptr<Committer> job_committer(const Setup& setup, const Placement& placement,
                                         RankLink& link);

// For items, each of which the rank's uploader publishes while the lease holds.
std::unique_ptr<Committer> item_committer(const Placement& placement, RankLink& link, Fd uploader);

}  // namespace rankrun::worker::output
