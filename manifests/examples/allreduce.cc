// Sums one tensor over all ranks.

#include <rankrun/module.h>

namespace {

rankrun::Tensor sum_over_ranks(const rankrun::Tensor& shard) {
  return rankrun::world().all_reduce(shard);
}

}  // namespace

TVM_FFI_DLL_EXPORT_TYPED_FUNC(main, sum_over_ranks);
