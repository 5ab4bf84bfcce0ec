#pragma once

#include <optional>
#include <string>
#include <vector>

#include "operator/api/job.h"

namespace rankrun {

// The flags of `mpirun -n N python run_rank.py`, with which IREE runs its tests of collectives.
struct RunRankFlags {
  std::optional<int> ranks;  // Unset, a rank for each input.
  std::string driver = "local-task";
  std::string module_filepath;
  std::string function = "main";
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
};

// The job that the flags stand for. Throws InvalidSpec, as its manifest would.
Job job_of(const RunRankFlags& flags);

}  // namespace rankrun
