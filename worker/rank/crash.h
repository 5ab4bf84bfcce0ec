#pragma once

// What lets the supervisor's reader see a rank's stacks.
namespace rankrun::worker::rank {

// Where Yama lets only ancestors read a process, this one and the program that it becomes allow
// $RANKRUN_SUPERVISOR_PID and its descendants.
void allow_reading();

// From now on a thread of this process that crashes waits for its stack to be read. Then the
// signal goes to whatever would have got it.
void catch_crashes();

}  // namespace rankrun::worker::rank
