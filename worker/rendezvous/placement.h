#pragma once

namespace rankrun {

// Where one rank stands in its attempt. With items, its world is its group.
struct Placement {
  int rank = 0;
  int world_size = 1;
  int attempt = 1;

  // Among its world's ranks in its pod.
  int local_rank = 0;
  int local_size = 1;

  // Among all ranks that share its memory and GPUs: its pod's, or in a local run, all of them.
  int host_rank = 0;
  int host_size = 1;

  // A local run: every rank is on this machine, and nothing may listen beyond loopback.
  bool single_machine = false;

  int crew = 0;
};

}  // namespace rankrun
