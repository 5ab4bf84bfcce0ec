#pragma once

#include <vector>

#include "operator/base/fd.h"
#include "worker/rank/setup.h"
#include "worker/rendezvous/store.h"

namespace rankrun {

// Sets the variables by which PyTorch, nvFuser, JAX and MPICH reach their peers. Every rank calls
// it. Rank 0 gets the sockets that keep the attempt's ports free for those libraries.
[[nodiscard]] std::vector<Fd> export_rank_variables(const Setup& setup, const Placement& placement,
                                                    Store& store);

// Sets RANKRUN_ITEM, or removes it if there is none.
void export_item(const std::string& item);

}  // namespace rankrun
