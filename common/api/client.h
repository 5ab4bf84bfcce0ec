#pragma once

#include <string>

#include "common/api/spec.h"

namespace rankrun::inline api {

// The SHA-256 of the secret of whoever is to reach the job's pods: a Python client, or the kubectl
// plugin that serves its client:// URIs. Empty if there is nobody.
std::string client_of(const Spec& spec);

}  // namespace rankrun::inline api
