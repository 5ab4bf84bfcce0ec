#pragma once

#include <vector>

#include "worker/rank/outbox.h"
#include "worker/rank/work.h"

namespace rankrun {

// Stages the files of spec.results from all ranks' results, which are in host memory. Every rank
// calls it. They go to rank 0's outbox, and it gets the records. Throws an Accusation if the ranks'
// results make no whole.
std::vector<OutputRecord> stage_results(const Assignment& rank, std::string_view item,
                                        Communicator& world, const std::vector<Tensor>& results,
                                        Outbox& outbox);

}  // namespace rankrun
