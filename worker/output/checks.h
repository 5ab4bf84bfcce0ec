#pragma once

#include <string>

#include "common/api/job.h"
#include "data/storage/storage.h"
#include "worker/protocol/setup.h"

// What is found out about a job's files before anything is computed.
namespace rankrun::worker::output {

// What rankrun itself uses beside a job's files. Any may be empty, and a relative path starts at
// the process's working folder.
struct OwnFiles {
  std::string manifest;
  std::string junit;
  std::string work_folder;
};

// Throws InvalidSpec if something that is written is also anything else that is read or written.
// Unlike check_collisions() it follows this machine's links and mounts, and looks at every item.
void check_aliases(const Job& job, const std::string& base_folder, const OwnFiles& own);

// Throws if a volume cannot take the files of a job without items. Every rank calls it, once they
// have met.
void check_volumes(const Setup& setup, const Placement& placement, Store& store,
                   const storage::Writer& writer);

// The same for the recorder. What is wrong with only one item's folder is left to that item.
void check_item_volumes(const Setup& setup, const storage::Writer& writer);

}  // namespace rankrun::worker::output
