#pragma once

#include <array>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "worker/rank/setup.h"
#include "worker/rank/supervisor_link.h"
#include "worker/storage/storage.h"

namespace rankrun {

// The durable record of a job's items: lines of text, in a few files beside the report. A job
// without a report keeps them in pod 0's work folder.
//
// It also fences. An attempt's lease is staging that is never published, and the next attempt
// destroys it before anything else. So what was staged before the lease was last seen is either
// published before that attempt writes to the same place, or destroyed by it.
class ItemRecord {
 public:
  // Ends earlier attempts' leases, and takes this one's.
  ItemRecord(const Setup& setup, int attempt, SupervisorLink& link);

  // For check_lease(). Empty if the job has no report.
  const std::string& lease() const { return lease_handle_; }

  // The lines that the job's earlier attempts wrote, in any order and perhaps repeated.
  void read(const std::function<void(std::string_view line)>& take) const;

  // Adds a line, and returns the place by which line_at() finds it.
  size_t add(std::string_view line);
  std::string_view line_at(size_t place) const;

  // Stores what was added. The first call replaces the record, so by then it has all that is to
  // stay.
  void store();

  // Stages the text, and publishes it if the lease still holds after `before_publishing`.
  void write(
      const storage::Uri& uri, storage::Pieces pieces,
      const std::function<void()>& before_publishing = [] {});

  void end_lease() { lease_.reset(); }
  void remove() const;

 private:
  // Each holds what came after the last write of a later one, and is written a sixteenth as often
  // as the one before. So a write is small, and reading needs no listing.
  static constexpr int kFiles = 5;

  const Setup& setup_;
  const storage::Writer writer_;
  std::unique_ptr<storage::Staged> lease_;
  std::string lease_handle_;
  std::string text_;                     // All lines.
  std::array<size_t, kFiles> starts_{};  // Where each file begins in it.
  uint32_t writes_ = 0;
};

// Throws StorageError if a later attempt has begun. Callers that may overlap differ in `number`.
void check_lease(const Setup& setup, const std::string& lease, int number);

}  // namespace rankrun
