#pragma once

// MPICH waits by spinning, which starves the awaited rank wherever ranks outnumber cores, and a pod
// cannot know whether they do. A hook in MPICH's progress loop gives the core away once a wait has
// been idle for a while. It serves a module's own MPI calls too.
namespace rankrun {

void start_patience();

// Must precede MPI_Finalize, which waits for the hook to end.
void stop_patience();

}  // namespace rankrun
