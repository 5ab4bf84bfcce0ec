#include "worker/protocol/setup.h"

#include "worker/protocol/wire.h"

namespace rankrun::worker::inline protocol {

std::string encode_setup(const Setup& setup) {
  return encode(std::pair(encode_worker_job(setup.job), setup.pod));
}

Setup decode_setup(std::string_view bytes) {
  const auto [job, pod] = decode<std::pair<std::string, Pod>>(bytes);
  return {decode_worker_job(job), pod};
}

SessionSpec session_spec(const Setup& setup, const std::optional<Placement>& placement) {
  const Spec& spec = setup.job.spec;
  Mesh mesh = mesh_of(spec);
  if (placement && !spec.mesh) mesh.shape = {placement->world_size};
  return {.pod = setup.pod,
          .job_uid = setup.job.uid,
          .layout = spec,
          .mesh = std::move(mesh),
          .device = spec.device,
          .runtime = spec.command.empty() ? spec.runtime : "",
          .has_items = spec.items.has_value(),
          .has_client = !spec.client.empty(),
          .backoff_limit = spec.backoff_limit,
          .start_deadline = std::chrono::seconds(spec.start_deadline_seconds),
          .stall_timeout_seconds = spec.stall_timeout_seconds,
          .has_checkpoint = spec.checkpoint.has_value()};
}

Placement place(Layout layout, const Pod& pod, int rank, int attempt, std::optional<int> group) {
  if (!group) group = rank / group_size(layout);
  const int world_size = ranks_of_group(layout, *group).count;
  const RankRange own = ranks_of_group_in_pod(layout, *group, pod.index);
  const RankRange host =
      pod.single_machine ? RankRange{0, layout.ranks} : ranks_of_pod(layout, pod.index);
  return {.rank = rank % world_size,
          .world_size = world_size,
          .attempt = attempt,
          .local_rank = rank - own.first,
          .local_size = own.count,
          .host_rank = rank - host.first,
          .host_size = host.count,
          .single_machine = pod.single_machine,
          .group = *group};
}

int first_rank(const Placement& placement) {
  return index_of_group(placement.group) * placement.world_size;
}

}  // namespace rankrun::worker::inline protocol
