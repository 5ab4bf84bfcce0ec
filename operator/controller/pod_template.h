#pragma once

#include "operator/api/json.h"

namespace rankrun::controller {

// Lays a pod template over a pod. Mappings merge by key, and null removes a key. Containers, env
// and volumes merge by name, and mounts by path; any other list replaces. Throws InvalidSpec,
// naming the field, where the template has no mapping or list and the pod does.
void merge_template(Json& pod, const Json& overlay);

}  // namespace rankrun::controller
