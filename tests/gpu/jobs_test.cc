// Jobs that must give the same results on the CPU and on a GPU.

#include <algorithm>
#include <cstring>
#include <random>

#include "tests/gpu/fixture.h"
#include "tests/gpu/plan.h"

namespace rankrun::worker::collective {
namespace {

using enum DType;

constexpr const char* kCollectives = "tests/modules/collectives.so";
constexpr const char* kProbe = "tests/modules/probe.so";

Tensor random_bytes(int64_t count, int seed) {
  Tensor tensor{UInt8, {count}, allocate_host(count)};
  std::mt19937 random(seed);
  std::generate_n(tensor.data.get(), count, [&] { return static_cast<std::byte>(random()); });
  return tensor;
}

class Jobs : public JobTest {
 protected:
  Outcome follow(const std::vector<Step>& steps, int ranks, TestJob job = {}) {
    job.module = kCollectives;
    job.inputs.resize(ranks);
    for (const Step& step : steps) {
      job.env["PLAN"] += step.line() + "\n";
      for (int rank = 0; rank < ranks; ++rank) {
        job.inputs[rank].push_back(tensor_of(step.dtype, step.input(rank)));
      }
    }
    Outcome outcome = succeeds(job);
    for (int rank = 0; rank < ranks; ++rank) {
      for (size_t i = 0; i < steps.size(); ++i) {
        const Tensor& result = outcome.outputs[rank].at(i);
        EXPECT_EQ(result.dtype, steps[i].dtype);
        EXPECT_EQ(values_of(result), steps[i].expected(rank))
            << "rank " << rank << ", " << name_of(steps[i].dtype) << ": " << steps[i].line();
      }
    }
    return outcome;
  }

  static std::vector<Step> every_dtype(const std::vector<int>& members) {
    std::vector<Step> steps;
    for (const DType dtype : {Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32, UInt64, Float16,
                              BFloat16, Float32, Float64}) {
      add(steps, every_collective(dtype, 28, members));
    }
    return steps;
  }

  static void add(std::vector<Step>& steps, const std::vector<Step>& more) {
    steps.insert(steps.end(), more.begin(), more.end());
  }
};

TEST_P(Jobs, OneRankHasEveryCollective) {
  const Outcome outcome = follow(every_dtype({0}), 1);
  EXPECT_TRUE(outcome.transport.starts_with(on_gpu() ? "nccl 2." : "mpich ")) << outcome.transport;
}

TEST_P(Jobs, AModuleCopiesToTheHostAndBack) {
  const Tensor given = tensor_of(Float32, {1, -2, 3});
  const Outcome outcome = succeeds({.module = kProbe, .function = "copied", .inputs = {{given}}});
  EXPECT_EQ(values_of(outcome.outputs.at(0).at(0)), values_of(given));
}

TEST_P(Jobs, TwoRanksShareOneDevice) {
  const Outcome outcome = follow(
      every_dtype({0, 1}), 2, {.ranks_per_pod = 2, .env = {{"CUDA_VISIBLE_DEVICES", first_gpu()}}});
  EXPECT_EQ(outcome.devices[0], outcome.devices[1]);
}

TEST_P(Jobs, FourRanksInTwoPodsAreDealtTheMachinesDevices) {
  std::vector<Step> steps = every_collective(Float32, 40'000, {0, 1, 2, 3});
  add(steps, every_collective(Int16, 8, {0, 1, 2, 3}));
  const Outcome outcome = follow(steps, 4, {.ranks_per_pod = 2});
  for (int rank = 0; rank < 4; ++rank) {
    const std::string device = on_gpu() ? "cuda:" + std::to_string(rank % gpu_count()) : "cpu";
    EXPECT_TRUE(outcome.devices[rank].starts_with(device)) << outcome.devices[rank];
  }
}

TEST_P(Jobs, SubgroupsOverlapAndReorder) {
  std::vector<Step> steps;
  for (const std::vector<int>& members : {std::vector{0, 1}, {2, 1}, {2}, {0, 1}}) {
    add(steps, every_collective(Int32, 12, members));
  }
  follow(steps, 3);
}

TEST_P(Jobs, EmptyTensorsPassEveryCollective) { follow(every_collective(Float32, 0, {0, 1}), 2); }

// On the CPU, tests/collectives has the full size.
TEST_P(Jobs, ALargeTensorIsGatheredBroadcastReducedAndSent) {
  constexpr int64_t kHalf = (1 << 19) + 3;
  constexpr int64_t kStride = 65521;
  const int doublings = on_gpu() ? 11 : 3;
  const Shard halves = {random_bytes(kHalf, 0), random_bytes(kHalf, 1)};
  const Outcome outcome = succeeds(
      {.module = kCollectives,
       .function = "large",
       .inputs = {{halves[0]}, {halves[1]}},
       .env = {{"DOUBLINGS", std::to_string(doublings)}, {"STRIDE", std::to_string(kStride)}}});

  Values expected;
  for (int64_t i = (2 * kHalf << doublings) - 1; i >= 0; i -= kStride) {
    expected.push_back(2 * static_cast<int>(halves[i / kHalf % 2].data.get()[i % kHalf]) % 256);
  }
  for (const Shard& output : outcome.outputs) EXPECT_EQ(values_of(output.at(0)), expected);
}

TEST_P(Jobs, TensorsSurviveStagingAroundItsChunkSize) {
  constexpr int64_t kChunk = 4 << 20;
  Shard shard;
  for (const int64_t bytes : {int64_t{0}, int64_t{1}, kChunk, kChunk + 1, 3 * kChunk - 1}) {
    shard.push_back(random_bytes(bytes, shard.size()));
  }
  const Shard back =
      succeeds({.module = kProbe, .function = "identity", .inputs = {shard}}).outputs[0];
  ASSERT_EQ(back.size(), shard.size());
  for (size_t i = 0; i < shard.size(); ++i) {
    ASSERT_EQ(back[i].shape, shard[i].shape);
    EXPECT_EQ(std::memcmp(back[i].data.get(), shard[i].data.get(), shard[i].byte_count()), 0) << i;
  }
}

TEST_P(Jobs, StridedResultsAreWrittenDensely) {
  Tensor matrix = tensor_of(Float32, {1, 2, 3, 4, 5, 6});
  matrix.shape = {2, 3};
  const Shard views =
      succeeds({.module = kProbe, .function = "views", .inputs = {{matrix}}}).outputs[0];
  EXPECT_EQ(values_of(views.at(0)), (Values{1, 4, 2, 5, 3, 6}));
  EXPECT_EQ(values_of(views.at(1)), (Values{4, 5, 6}));
  EXPECT_EQ(values_of(views.at(2)), (Values{1, 2, 3, 1, 2, 3, 1, 2, 3}));
}

TEST_P(Jobs, ARankThatDiesEndsThePeerThatWaitsForIt) {
  const Blame blame = fails({.module = kProbe,
                             .function = "fail",
                             .inputs = {{}, {}},
                             .env = {{"PROBE_RANK", "1"}, {"PROBE_FAULT", "kill"}}});
  EXPECT_EQ(blame.rank, 1);
  EXPECT_EQ(blame.reason, "Signal") << blame.message;
}

TEST_P(Jobs, TheCudaExampleNeedsCudaAndSumsSquares) {
  Values first(300'001);
  Values second(first.size());
  Values expected(first.size());
  for (size_t i = 0; i < first.size(); ++i) {
    first[i] = i % 1000;
    second[i] = i % 7 * -0.5;
    expected[i] = first[i] * first[i] + second[i] * second[i];
  }
  const TestJob job{.module = "examples/sum_of_squares.so",
                    .inputs = {{tensor_of(Float32, first)}, {tensor_of(Float32, second)}}};
  if (!on_gpu()) {
    EXPECT_TRUE(fails(job).message.contains("this module needs a job with device: cuda"));
    return;
  }
  for (const Shard& output : succeeds(job).outputs) EXPECT_EQ(values_of(output.at(0)), expected);
}

INSTANTIATE_TEST_SUITE_P(On, Jobs, testing::Values(DeviceKind::Cpu, DeviceKind::Cuda), device_name);

}  // namespace
}  // namespace rankrun::worker::collective
