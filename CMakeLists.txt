cmake_minimum_required(VERSION 3.30)
project(rankrun VERSION 0.1.0 LANGUAGES CXX)

include(.dev/cmake/settings.cmake)
include(.dev/cmake/dependencies.cmake)
include(.dev/cmake/targets.cmake)

# Each folder depends only on those above it.
add_subdirectory(operator/base)
add_subdirectory(operator/api)
add_subdirectory(operator/policy)
add_subdirectory(operator/link)
add_subdirectory(worker/tensor)
add_subdirectory(worker/storage)
add_subdirectory(worker/device)
add_subdirectory(worker/rendezvous)
add_subdirectory(worker/collective)
add_subdirectory(worker/runtime)
add_subdirectory(worker/rank)
add_subdirectory(worker/python)
add_subdirectory(worker/supervisor)
add_subdirectory(worker/cli)
add_subdirectory(operator/kube)
add_subdirectory(operator/controller)

add_subdirectory(manifests/examples)

enable_testing()
add_subdirectory(tests)
