#pragma once

#include "common/api/job.h"
#include "data/storage/volume.h"

namespace rankrun::folders {

// Throws InvalidSpec if an output folder holds anything else that the job reads or writes, or an
// input folder holds an output. The report may lie in either. It follows this machine's links.
void check_nesting(const Job& job, const std::string& base_folder);

// Throws BadInput if a symbolic link within an output folder would lead this file elsewhere, or
// something else is in its way.
void check_place(const storage::Uri& folder, const std::string& name, storage::Links& links);

}  // namespace rankrun::folders
