#pragma once

#include <vector>

#include "operator/api/status.h"
#include "operator/kube/events.h"

namespace rankrun::controller {

// The Events that tell of a change of status.
std::vector<kube::Event> announcements(const Status& before, const Status& after);

}  // namespace rankrun::controller
