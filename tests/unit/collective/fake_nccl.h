#pragma once

#include <nccl.h>

// A stand-in for part of NCCL, between threads and on host memory: sends, receives and int32 sums.
// Like a non-blocking communicator it finishes a call only when polled, and refuses another until
// then. It checks rankrun's own logic, and proves nothing about NCCL or a GPU.
namespace rankrun::fake_nccl {

// Makes the calling thread's new communicators report this state for ever. ncclSuccess ends that.
void start_in(ncclResult_t state);

// The same for one that exists.
void put_in(ncclComm_t comm, ncclResult_t state);

// How many communicators the calling thread has open.
int open_count();

}  // namespace rankrun::fake_nccl
