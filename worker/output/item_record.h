#pragma once

#include <array>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "data/storage/storage.h"
#include "worker/output/claim.h"

namespace rankrun::worker::output {

// The durable record of a job's items: lines of text, in a few files beside the report. A job
// without a report keeps them in pod 0's work folder.
class ItemRecord {
 public:
  // Destroys what earlier attempts staged of the record and the report.
  ItemRecord(const Setup& setup, storage::Writer writer, Claim& claim);

  // The lines that the job's earlier attempts wrote, in any order and perhaps repeated. There are
  // none if another job has had the claim since, and so may have replaced those items' outputs.
  void read(const std::function<void(std::string_view line)>& take) const;

  // The same, of any job.
  void read_any(const std::function<void(std::string_view line)>& take) const;

  // The matches of the job's glob, if an earlier attempt has stored them.
  static std::vector<std::string> read_matches(const Setup& setup);
  void store_matches();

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

  void remove() const;

  // The files of the record beside this report. The last has the matches.
  static std::vector<storage::Uri> files_beside(const std::string& report);

 private:
  // Each holds what came after the last write of a later one, and is written a sixteenth as often
  // as the one before. So a write is small, and reading needs no listing.
  static constexpr int kFiles = 5;

  const Setup& setup_;
  const storage::Writer writer_;
  Claim& claim_;
  const std::vector<storage::Uri> files_;
  std::string text_;                     // All lines.
  std::array<size_t, kFiles> starts_{};  // Where each file begins in it.
  uint32_t writes_ = 0;
};

}  // namespace rankrun::worker::output
