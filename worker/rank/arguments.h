#pragma once

#include <map>
#include <vector>

#include "worker/rank/work.h"

namespace rankrun {

// What a rank's function is called with.
struct Arguments {
  std::vector<Tensor> tensors;          // In host memory.
  std::map<size_t, PlainValue> values;  // By their place among all arguments.
};

// The tensors of the rank's shard, and then its part of spec.arguments. An Error names the field or
// the file.
Arguments fetch_arguments(const Assignment& task);

}  // namespace rankrun
