#pragma once

#include <functional>
#include <string>
#include <utility>

#include "data/storage/storage.h"
#include "data/tensor/tensor.h"

// Objects in storage as files on this machine, for what cannot read a URI.
namespace rankrun::worker::rank {

// The last part of the URI's path.
std::string file_name_of(const storage::Uri& uri);

// Copies the object into a new file that can also be executed.
void download(const storage::Uri& uri, const std::string& path);

// The same for these files of a folder.
void download(const storage::Uri& folder, const std::vector<storage::Entry>& files,
              const std::string& path);

// A file's bytes as a uint8 tensor, which holds no memory of its own. Writing to it leaves the file
// as it is.
Tensor map_file(const std::string& path, bool writable = false);

// What a pod's ranks have fetched, kept in its work folder from one attempt to the next.
class PodCache {
 public:
  PodCache(std::string work_folder, int attempt)
      : work_folder_(std::move(work_folder)), attempt_(attempt) {}

  // The path of the folder `name`. The first rank to come has `make` write it under another name,
  // and the others wait. It is made again if an earlier attempt has changed or removed one of its
  // files; files that an attempt has added stay.
  std::string folder(const std::string& name,
                     const std::function<void(const std::string& draft)>& make) const;

  // A file's own path, if it can be read; or else that of the pod's copy, which has the same file
  // name and is in the folder `name`. The URI may be a folder's.
  std::string file(const storage::Uri& uri, const std::string& name) const;

  // Tells whether a path within the folder `name` is as it was made.
  std::function<bool(const std::string& path)> as_made(const std::string& name) const;

 private:
  std::string work_folder_;
  int attempt_;
};

}  // namespace rankrun::worker::rank
