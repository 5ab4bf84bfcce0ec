#pragma once

#include <string>
#include <string_view>

#include "operator/api/job.h"
#include "worker/rendezvous/placement.h"

namespace rankrun {

// What is the same for all of a pod's ranks, in every attempt. It holds no credential.
struct Setup {
  Job job;
  int pod_index = 0;
  std::string pod_name;
  std::string node;
  std::string address;      // The pod's IP address.
  std::string base_folder;  // Where relative paths start.
  std::string work_folder;  // This pod's alone.
  bool single_machine = false;
};

// Where one of the pod's ranks stands. `rank` is among all of the job's.
Placement place(const Setup& setup, int rank, int attempt);

std::string encode(const Setup& setup);
Setup decode_setup(std::string_view text);

}  // namespace rankrun
