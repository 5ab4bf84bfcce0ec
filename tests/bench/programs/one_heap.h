#pragma once

#include <malloc.h>

// For a process that stands for thousands. It keeps the memory that one of them has freed for the
// next, or it would time how fast the kernel clears pages.
inline void keep_freed_memory() {
  ::mallopt(M_TRIM_THRESHOLD, 1 << 30);
  ::mallopt(M_MMAP_THRESHOLD, 16 << 20);
}
