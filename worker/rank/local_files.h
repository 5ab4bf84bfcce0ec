#pragma once

#include <string>

#include "worker/storage/storage.h"
#include "worker/tensor/tensor.h"

// Objects in storage as files on this machine, for what cannot read a URI.
namespace rankrun {

// The last part of the URI's path.
std::string file_name_of(const storage::Uri& uri);

// Copies the object into a new file that can also be executed.
void download(const storage::Uri& uri, const std::string& path);

// A file's bytes as a uint8 tensor, which holds no memory of its own. Writing to it leaves the file
// as it is.
Tensor map_file(const std::string& path, bool writable = false);

}  // namespace rankrun
