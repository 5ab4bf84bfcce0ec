#pragma once

#include <vector>

#include "worker/rank/publication.h"
#include "worker/rank/work.h"

namespace rankrun {

// Stages the files of spec.results from all ranks' results, which are in host memory. Every rank
// calls it. Rank 0 holds the staging, and gets the records. Throws an Accusation if the ranks'
// results make no whole.
std::vector<OutputRecord> stage_results(const Assignment& task, Communicator& world,
                                        const std::vector<Tensor>& results,
                                        Publication& publication);

}  // namespace rankrun
