#pragma once

#include "operator/controller/pod_builder.h"

// Where a pod may go: its GPUs, the taints that it tolerates, the nodes that it keeps off, and the
// domain that it shares with its peers. docs/operations/placement.md gives the rules.
namespace rankrun::controller {

// Whether Kueue chooses the job's domain, and pins each pod in it. It counts no claimed device, so
// it would pin pods to nodes with none free.
bool kueue_keeps_topology(const Spec& spec, bool is_queued);

// Before the templates, which may ask for another number.
void request_gpus(Json& pod, const Spec& spec, const PodPlace& place);

// After the templates, whose lists would replace these. It adds to them and removes nothing. Throws
// InvalidSpec where they rule out the job's topology.
void place_pod(Json& pod, const Spec& spec, const PodPlace& place);

}  // namespace rankrun::controller
