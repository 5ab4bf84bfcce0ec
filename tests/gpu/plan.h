#pragma once

#include <string>
#include <vector>

#include "tests/gpu/values.h"
#include "worker/collective/transport.h"

namespace rankrun::worker::collective {

// A line of the plan that tests/modules/collectives.cc follows.
struct Step {
  std::string name;
  int number = 0;  // The op, root or tag.
  std::string form;
  DType dtype = DType::Float32;
  int count = 0;  // Of each rank's elements.
  std::vector<int> members;

  std::string line() const;

  // Small integers, so that up to four ranks get exact results in every dtype.
  Values input(int rank) const;

  Values expected(int rank) const;
};

// Every collective and every op, for one dtype and one group.
std::vector<Step> every_collective(DType dtype, int count, const std::vector<int>& members);

}  // namespace rankrun::worker::collective
