#pragma once

namespace rankrun {

// How many processes of this process's cgroup the kernel has killed for lack of memory. Always 0
// where the cgroup's files cannot be read.
long oom_kills();

}  // namespace rankrun
