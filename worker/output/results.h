#pragma once

#include <vector>

#include "common/api/uris.h"
#include "worker/collective/communicator.h"
#include "worker/output/committer.h"

namespace rankrun::worker::output {

// Where a call's results go, as spec.results has it.
struct ResultPlan {
  std::vector<Result> results;
  std::vector<ResultFile> files;  // With absolute URIs.
};

// Stages the files from all ranks' results, which are in host memory. Every rank calls it. They go
// to rank 0's committer, and it gets the records. Throws an Accusation if the ranks' results make
// no whole.
std::vector<OutputRecord> stage_results(const ResultPlan& plan, const Mesh& mesh,
                                        const std::vector<Tensor>& results,
                                        collective::Communicator& world, RankLink& link,
                                        Committer& committer);

}  // namespace rankrun::worker::output
