#include "worker/rank/setup.h"

#include "worker/rendezvous/message.h"

namespace rankrun {

Placement place(const Setup& setup, int rank, int attempt) {
  const Spec& spec = setup.job.spec;
  const int world_size = crew_size(spec);
  const RankRange pod = ranks_of_crew_in_pod(spec, rank / world_size, setup.pod_index);
  const RankRange host =
      setup.single_machine ? RankRange{0, spec.ranks} : ranks_of_pod(spec, setup.pod_index);
  return {.rank = rank % world_size,
          .world_size = world_size,
          .attempt = attempt,
          .local_rank = rank - pod.first,
          .local_size = pod.count,
          .host_rank = rank - host.first,
          .host_size = host.count,
          .single_machine = setup.single_machine,
          .crew = rank / world_size};
}

// Not JSON, since a folder's name can be any bytes.
std::string encode(const Setup& setup) {
  return encode(Message{.fields = {encode_worker_job(setup.job), std::to_string(setup.pod_index),
                                   setup.pod_name, setup.node, setup.base_folder, setup.work_folder,
                                   setup.single_machine ? "1" : "0", setup.address}});
}

Setup decode_setup(std::string_view text) {
  const Message message = decode_message(text);
  return {.job = decode_worker_job(message.field(0)),
          .pod_index = message.number(1),
          .pod_name = message.field(2),
          .node = message.field(3),
          .address = message.field(7),
          .base_folder = message.field(4),
          .work_folder = message.field(5),
          .single_machine = message.number(6) != 0};
}

}  // namespace rankrun
