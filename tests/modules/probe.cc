// Functions that show what a rank was given, or misbehave on request.

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <stdexcept>
#include <string>
#include <thread>

#include <rankrun/module.h>

#include "tests/modules/variable.h"
#include "tests/modules/variadic.h"

namespace {

using rankrun::Tensor;

Tensors identity(const Tensors& arguments) { return arguments; }

Tensors sleep_first(const Tensors& arguments) {
  std::this_thread::sleep_for(std::chrono::duration<double>(std::stod(variable("PROBE_SECONDS"))));
  return arguments;
}

// Makes the file held-RANK in PROBE_FOLDER, and returns once the file `release` is there.
Tensors hold(const Tensors& arguments) {
  const std::string folder = variable("PROBE_FOLDER");
  std::ofstream(folder + "/held-" + std::to_string(rankrun::rank())).close();
  while (!std::ifstream(folder + "/release")) {
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  return arguments;
}

// Counts its steps in the checkpoint, until it is told to stop.
void count_steps() {
  const std::string path = variable("RANKRUN_CHECKPOINT") + "/" + std::to_string(rankrun::rank());
  std::printf("counting\n");
  int steps = 0;
  for (; !rankrun::stopping(); ++steps) rankrun::world().barrier();
  std::ofstream(path) << steps;
  rankrun::checkpoint();
}

Tensors print(const Tensors& arguments) {
  std::printf("stdout of rank %d\n", rankrun::rank());
  std::fprintf(stderr, "stderr of rank %d\n", rankrun::rank());
  return arguments;
}

Tensor whoami() {
  const auto facts = {rankrun::rank(),       rankrun::world_size(), rankrun::local_rank(),
                      rankrun::local_size(), rankrun::attempt(),    ::getpid()};
  Tensor result = rankrun::empty<int64_t>({std::ssize(facts)}, rankrun::kHost);
  std::ranges::copy(facts, rankrun::data<int64_t>(result));
  return result;
}

// Adds 1 to a float32 tensor.
void in_place(const Tensor& tensor) {
  std::for_each_n(rankrun::data<float>(tensor), tensor.numel(), [](float& value) { ++value; });
}

Tensor env_value() {
  const std::string value = variable(variable("PROBE_NAME"));
  Tensor result = rankrun::empty<uint8_t>({std::ssize(value)}, rankrun::kHost);
  std::ranges::copy(value, rankrun::data<uint8_t>(result));
  return result;
}

[[noreturn]] void commit(const std::string& fault) {
  if (fault == "throw") throw std::runtime_error("the probe was asked to throw");
  if (fault == "segv") std::raise(SIGSEGV);
  if (fault == "abort") std::abort();
  if (fault == "exit0") std::exit(0);
  if (fault == "exit3") std::exit(3);
  if (fault == "kill") std::raise(SIGKILL);
  if (fault == "stop") std::raise(SIGSTOP);
  if (fault == "hog") {
    const Tensor gibibyte = rankrun::empty<int8_t>({1 << 30});
    std::fill_n(rankrun::data<int8_t>(gibibyte), gibibyte.numel(), 1);
  }
  throw std::invalid_argument("the fault " + fault + " did not end the rank");
}

// Succeeds, as identity, if PROBE_RANK is no rank of the job.
Tensors fail(const Tensors& arguments) {
  if (rankrun::rank() == std::stoi(variable("PROBE_RANK"))) commit(variable("PROBE_FAULT"));
  rankrun::world().all_reduce(rankrun::empty<int32_t>({1}));
  return arguments;
}

// Spoils its argument by adding 1, and returns the sum over all ranks and whoami. In the first
// PROBE_ATTEMPTS attempts, it commits PROBE_FAULT on PROBE_RANK, or with the fault "hold", holds.
Tensors recover(const Tensor& tensor) {
  in_place(tensor);
  if (rankrun::attempt() <= std::stoi(variable("PROBE_ATTEMPTS"))) {
    if (variable("PROBE_FAULT") == "hold") {
      hold({});
    } else {
      fail({});
    }
  }
  return {rankrun::world().all_reduce(tensor), whoami()};
}

// Views of a matrix: its transpose, all but its first row, and its first row three times.
Tensors views(const Tensor& matrix) {
  using tvm::ffi::Shape;
  const int64_t rows = matrix.size(0);
  const int64_t columns = matrix.size(1);
  return {matrix.as_strided(Shape{columns, rows}, Shape{1, columns}),
          matrix.as_strided(Shape{rows - 1, columns}, Shape{columns, 1}, columns),
          matrix.as_strided(Shape{3, columns}, Shape{0, 1})};
}

// Sums x over the mesh axis, then scales and shifts it if told to. Also returns its place.
Tensors along(const Tensor& x, const std::string& axis, double scale, int64_t shift, bool applies) {
  const Tensor sum = rankrun::axis(axis).all_reduce(x);
  std::for_each_n(rankrun::data<double>(sum), applies ? sum.numel() : 0,
                  [&](double& value) { value = value * scale + static_cast<double>(shift); });
  const auto facts = {rankrun::coordinate(axis), rankrun::axis_size(axis),
                      rankrun::coordinate(rankrun::mesh_axes().back())};
  const Tensor place = rankrun::empty<int32_t>({1, std::ssize(facts)}, rankrun::kHost);
  std::ranges::copy(facts, rankrun::data<int32_t>(place));
  return {sum, place};
}

// A float32 tensor of its own, as a real function's result is.
Tensor doubled(const Tensor& x) {
  Tensor result = rankrun::empty_like(x);
  std::transform(rankrun::data<float>(x), rankrun::data<float>(x) + x.numel(),
                 rankrun::data<float>(result), [](float value) { return 2 * value; });
  return result;
}

// The sum of x + 1 over the ranks. With PROBE_FOLDER it also adds its item to the file `calls`
// there, and takes PROBE_SECONDS.
Tensor counted_sum(const Tensor& x) {
  if (const char* folder = std::getenv("PROBE_FOLDER")) {
    std::ofstream(std::string(folder) + "/calls", std::ios::app) << rankrun::item() + '\n';
    sleep_first({});
  }
  in_place(x);
  return rankrun::world().all_reduce(x);
}

// Calls all-reduce until the file `release` is in PROBE_FOLDER. PROBE_RANK is late for each call.
Tensors straggle(const Tensors& arguments) {
  const Tensor is_released = rankrun::empty<int32_t>({1});
  do {
    if (rankrun::rank() == std::stoi(variable("PROBE_RANK"))) sleep_first({});
    *rankrun::data<int32_t>(is_released) =
        std::ifstream(variable("PROBE_FOLDER") + "/release") ? 1 : 0;
  } while (*rankrun::data<int32_t>(rankrun::world().all_reduce(is_released)) == 0);
  return arguments;
}

// By way of the host.
Tensor copied(const Tensor& x) {
  const Tensor on_host = rankrun::empty(x.shape(), x.dtype(), rankrun::kHost);
  Tensor result = rankrun::empty_like(x);
  rankrun::copy(x, on_host);
  rankrun::copy(on_host, result);
  return result;
}

int64_t not_a_tensor() { return 7; }
Tensors null_tensor() { return {Tensor()}; }

}  // namespace

EXPORT_VARIADIC(identity, identity);
EXPORT_VARIADIC(sleep, sleep_first);
EXPORT_VARIADIC(hold, hold);
EXPORT_VARIADIC(print, print);
EXPORT_VARIADIC(fail, fail);
EXPORT_VARIADIC(straggle, straggle);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(count_steps, count_steps);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(copied, copied);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(whoami, whoami);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(in_place, in_place);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(env_value, env_value);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(recover, recover);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(along, along);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(doubled, doubled);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(counted_sum, counted_sum);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(views, views);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(not_a_tensor, not_a_tensor);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(null_tensor, null_tensor);
