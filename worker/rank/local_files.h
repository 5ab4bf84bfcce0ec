#pragma once

#include <functional>
#include <string>

#include "worker/rank/setup.h"
#include "worker/storage/storage.h"
#include "worker/tensor/tensor.h"

// Objects in storage as files on this machine, for what cannot read a URI.
namespace rankrun {

// The last part of the URI's path.
std::string file_name_of(const storage::Uri& uri);

// Makes the file or folder `path` once for the whole pod: the first rank to come has `make` write
// it under another name, and the others wait. It appears whole or not at all.
void make_once(const std::string& path, const std::function<void(const std::string& draft)>& make);

// Copies the object into a new file that can also be executed.
void download(const storage::Uri& uri, const std::string& path);

// A file's own path, if it can be read; or else that of the pod's copy, which has the same file
// name and is in the work folder's subfolder `place`.
std::string local_file(const Setup& setup, const storage::Uri& uri, const std::string& place);

// A file's bytes as a read-only uint8 tensor, which holds no memory of its own.
Tensor map_file(const std::string& path);

}  // namespace rankrun
