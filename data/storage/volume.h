#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>

#include "common/base/fd.h"
#include "data/storage/storage.h"

namespace rankrun::storage {

// Follows the symbolic links in absolute paths, whether their ends exist or not. It remembers the
// folders that it has seen, so a million files in one cost one listing. Any thread may call it.
class Links {
 public:
  // The path without links, "." or "..". What cannot be read counts as no link.
  std::string follow(const std::string& path);

  // The same for all paths to one name in one folder, also where that is mounted twice. Hard links
  // differ, since replacing one leaves the other as it was.
  std::string identity(const std::string& path);

 private:
  struct Folder;
  struct Place;

  Place locate(const std::string& path, int& links_left);
  std::shared_ptr<Folder> folder_at(const std::string& path, int& links_left);

  std::mutex mutex_;
  std::unordered_map<std::string, std::shared_ptr<Folder>> folders_;
};

// An empty file that shows, before there is anything to write, whether a file's volume can stage
// and publish. A mounted bucket may not. It lies in the nearest folder that exists, stays open as
// staging does, and goes when this is destroyed. Errors name the file that it stands in for.
class TrialFile {
 public:
  TrialFile(const Uri& file, const Writer& writer);
  TrialFile(const TrialFile&) = delete;
  TrialFile& operator=(const TrialFile&) = delete;
  ~TrialFile();

  const std::string& path() const { return path_; }

  // Closes it and renames it, as publishing would.
  void try_publishing();

  // For another pod, with the path of pod 0's trial file: opens it as for writing a part.
  static void try_sharing(const Uri& file, const std::string& path);

 private:
  const Uri file_;
  const Writer writer_;
  std::string path_;
  Fd open_;
};

}  // namespace rankrun::storage
