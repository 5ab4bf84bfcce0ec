#pragma once

#include "worker/output/report.h"
#include "worker/protocol/link.h"

// A folder output, from the ranks' disks to storage.
namespace rankrun::worker::output {

// The folders that the ranks write, for the job or one of its items.
std::set<std::string> output_folders(const Setup& setup, const std::string& item);

struct FolderPlan {
  storage::Uri uri;
  std::string path;    // Of what the rank has written. Empty if another rank has the same.
  std::string report;  // Its URI, which no file may take.
  bool may_be_empty = false;
};

// Every rank calls it, and gets the files that it is to store: those that no lower rank has too.
// Throws an Accusation if the ranks' files make no whole.
FolderFiles gather_folder(const FolderPlan& plan, const Placement& placement, RankLink& link);

// Destroying it unpublished discards it.
//
// Staging a file on S3 takes three requests. So most small files that replace nothing wait on this
// machine, and are then made by one request that fails if anything has got there first.
class StagedFolder {
 public:
  StagedFolder(FolderFiles folder, storage::Writer writer, Lease lease);

  void publish();

 private:
  std::vector<bool> choose_waiting() const;
  std::unique_ptr<storage::Staged> stage(const FolderFile& file) const;
  void create(const FolderFile& file) const;
  void check_unchanged(const FolderFile& file, const std::string& checksum) const;

  const FolderFiles folder_;
  const storage::Uri from_{folder_.path + '/', "/"};
  const storage::Uri to_{folder_.uri, "/"};
  const storage::Writer writer_;
  const Lease lease_;
  std::vector<std::unique_ptr<storage::Staged>> staged_;  // By file. Null for one that waits.
};

}  // namespace rankrun::worker::output
