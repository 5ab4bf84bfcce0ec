#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include "data/tensor/tensor.h"

namespace rankrun::worker::collective {

// One rank's tensors, on the host.
using Shard = std::vector<Tensor>;

struct TestJob {
  std::string module;  // Relative to the build folder.
  std::string function = "main";
  std::vector<Shard> inputs;  // One for each rank.
  int ranks_per_pod = 1;
  std::map<std::string, std::string> env;
};

struct Outcome {
  std::vector<Shard> outputs;
  std::string transport;
  std::vector<std::string> devices;  // Each rank's, as the report has them.
};

struct Blame {
  int rank = -1;
  std::string reason;
  std::string message;
};

// Runs jobs with `rankrun run` on the device that is the test's parameter.
class JobTest : public testing::TestWithParam<DeviceKind> {
 protected:
  void SetUp() override;
  void TearDown() override;

  bool on_gpu() const { return GetParam() == DeviceKind::Cuda; }

  // Each throws, with the job's log, if the job ends the other way.
  Outcome succeeds(const TestJob& job);
  Blame fails(const TestJob& job);

  // How many GPUs there are, and a value of CUDA_VISIBLE_DEVICES that shows only the first.
  static int gpu_count();
  static std::string first_gpu();

 private:
  // Returns the status as JSON.
  std::string launch(const TestJob& job, int expected_exit_code);

  std::filesystem::path folder_;
};

// Names a test after its device: "cpu" or "cuda".
std::string device_name(const testing::TestParamInfo<DeviceKind>& info);

}  // namespace rankrun::worker::collective
