#include "operator/api/spec.h"

#include <algorithm>
#include <array>
#include <utility>

namespace rankrun {

std::string_view name_of(RuntimeKind runtime) {
  return std::array{"tvm", "iree", "xla", "python"}.at(std::to_underlying(runtime));
}

std::string_view name_of(DeviceKind device) { return device == DeviceKind::Cuda ? "cuda" : "cpu"; }

bool needs_python(const Spec& spec) { return spec.runtime != RuntimeKind::Tvm; }

Mesh mesh_of(const Spec& spec) { return spec.mesh.value_or(Mesh{{"ranks"}, {spec.ranks}}); }

int pod_count(const Spec& spec) { return pod_of_rank(spec, spec.ranks - 1) + 1; }

int pod_of_rank(const Spec& spec, int rank) { return rank / spec.ranks_per_pod; }

RankRange ranks_of_pod(const Spec& spec, int pod_index) {
  const int first = pod_index * spec.ranks_per_pod;
  return {first, std::min(spec.ranks_per_pod, spec.ranks - first)};
}

}  // namespace rankrun
