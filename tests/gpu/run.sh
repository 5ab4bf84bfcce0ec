#!/bin/sh
# Runs rankrun's GPU tests from an unpacked bundle. Arguments go to GoogleTest.
#
# The host needs an NVIDIA driver for CUDA 13, and libnccl.so.2 where the dynamic linker finds it
# (set LD_LIBRARY_PATH otherwise). Without a GPU the CUDA cases fail; --gtest_filter='*/cpu' runs
# the others alone.
RANKRUN_REQUIRE_GPU=1 exec "$(dirname "$0")/tests/gpu_test" "$@"
