#pragma once

#include <string>

#include "worker/rank/setup.h"

namespace rankrun {

struct ModuleFile {
  std::string name;  // Its URI, redacted.
  std::string path;  // On this machine.
  std::string sha256;
};

// The job's module as a local file. A remote one is downloaded by the first of the pod's ranks to
// ask. Throws BadModule if there is none, or if its digest is not spec.moduleSha256.
ModuleFile fetch_module(const Setup& setup);

}  // namespace rankrun
