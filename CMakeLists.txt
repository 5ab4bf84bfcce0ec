cmake_minimum_required(VERSION 3.30)
project(rankrun VERSION 0.1.0 LANGUAGES CXX)

include(.dev/cmake/settings.cmake)
include(.dev/cmake/dependencies.cmake)
include(.dev/cmake/targets.cmake)

# A folder may use those before it, but the operator and the worker never use each other.
rankrun_folders(
  common/base common/net common/api common/policy common/link
  data/tensor data/storage data/folders data/sharding
  operator/kube operator/controller
  worker/device worker/protocol worker/coordinator worker/collective worker/runtime worker/smoke
  worker/output worker/rank worker/checkpoint worker/zygote worker/python worker/stacks
  worker/supervisor
  cli/console cli/rankrun cli/kubectl)

add_subdirectory(manifests/examples)

enable_testing()
add_subdirectory(tests)
