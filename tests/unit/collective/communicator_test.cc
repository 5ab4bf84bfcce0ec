// The rules and the arithmetic that all transports share.

#include "worker/collective/communicator.h"

#include <cmath>
#include <cstdint>

#include <gtest/gtest.h>

#include "tests/unit/collective/tensors.h"
#include "worker/collective/arithmetic.h"
#include "worker/collective/checks.h"

namespace rankrun::worker::collective {
namespace {

using enum DType;

#define EXPECT_REFUSED(CALL, MESSAGE) EXPECT_EQ(error_of([&] { CALL; }), "FunctionError: " MESSAGE)

// Rank 1 of 3, with no transport: a call that is refused must not reach it.
struct Refusals : testing::Test {
  std::unique_ptr<Device> device = bind_device(DeviceKind::Cpu, 0);
  Communicator world{nullptr, *device, 1, 3};
  Tensor six = host_tensor(Float32, {6});
  Tensor two = host_tensor(Float32, {2});
};

TEST_F(Refusals, Reductions) {
  EXPECT_REFUSED(world.all_reduce(host_tensor(Bool, {1}), ReduceOp::Sum),
                 "all_reduce: cannot reduce bool; use an integer type, float16, bfloat16, float32 "
                 "or float64");
  EXPECT_REFUSED(world.reduce_scatter(six, static_cast<ReduceOp>(5)),
                 "reduce_scatter: 5 is not a reduction; use sum, product, min, max or average");
}

TEST_F(Refusals, Shapes) {
  EXPECT_REFUSED(world.all_to_all(two),
                 "all_to_all: cannot split float32 (2,) evenly along its first axis over 3 ranks");
  EXPECT_REFUSED(world.reduce_scatter(host_tensor(Int8, {}), ReduceOp::Max),
                 "reduce_scatter: cannot split int8 () evenly along its first axis over 3 ranks");
  EXPECT_REFUSED(world.all_gather(six, two),
                 "all_gather: the result is float32 (18,), but the output is float32 (2,)");
  EXPECT_REFUSED(world.all_reduce(six, ReduceOp::Sum, host_tensor(Int32, {6})),
                 "all_reduce: the result is float32 (6,), but the output is int32 (6,)");
  EXPECT_REFUSED(world.scatter({}, two, 1), "scatter: the root has no tensor to scatter");
}

TEST_F(Refusals, Memory) {
  const Tensor tail{Float32, {2}, Buffer(six.data, six.data.get() + 16)};
  EXPECT_REFUSED(world.all_gather(tail, six),
                 "all_gather: the output overlaps the input; give it memory of its own");
  two.device = DeviceKind::Cuda;
  EXPECT_REFUSED(world.broadcast(two, 0),
                 "broadcast: the tensor float32 (2,) is in GPU memory, but this rank's collectives "
                 "work on host memory");
}

TEST_F(Refusals, Members) {
  EXPECT_REFUSED(world.gather(two, 3), "gather: root 3 is not in a group of 3 ranks");
  EXPECT_REFUSED(world.recv({two, -1}), "recv: peer -1 is not in a group of 3 ranks");
  EXPECT_REFUSED(world.send({two, 1}), "send: rank 1 would wait for itself for ever");
  EXPECT_REFUSED(world.subgroup({1, 0, 1}), "subgroup: rank 1 is listed twice");
  EXPECT_REFUSED(world.subgroup({1, 3}), "subgroup: rank 3 is not in a group of 3 ranks");
  EXPECT_REFUSED(world.subgroup({0, 2}),
                 "subgroup: rank 1 is not in [0, 2]; only a subgroup's members make it");
}

TEST_F(Refusals, AMessageOfAnotherSize) {
  EXPECT_REFUSED(CallCheck{"recv"}.expected(envelope_of({six, 1, 4}), {two, 0, 4}),
                 "recv: rank 0 sent 6 elements of float32, but the output is float32 (2,)");
}

TEST(Arithmetic, BFloat16RoundsToNearestEvenAndKeepsNan) {
  const std::vector<uint32_t> floats = {0x3f808000, 0x3f818000, 0x3f808001, 0x7f7fffff, 0x7f800001};
  EXPECT_EQ(values_of<uint16_t>(narrow(vector_of(Float32, floats), BFloat16)),
            (std::vector<uint16_t>{0x3f80, 0x3f82, 0x3f81, 0x7f80, 0x7fc0}));
}

TEST(Arithmetic, IntegersWidenWithTheirSignAndDivideTowardsZero) {
  const Tensor wide = widen(vector_of<int8_t>(Int8, {-128, -7, 127}));
  divide(wide, 2);
  EXPECT_EQ(values_of<int32_t>(wide), (std::vector{-64, -3, 63}));
  EXPECT_EQ(values_of<int64_t>(widen(vector_of<uint32_t>(UInt32, {UINT32_MAX})))[0], UINT32_MAX);
}

TEST(Arithmetic, NanWinsFromEitherSide) {
  for (const ReduceOp op : {ReduceOp::Min, ReduceOp::Max}) {
    const std::vector<double> from = {NAN, 1, 2};
    std::vector<double> into = {1, NAN, 3};
    combine(Float64, op, from.data(), into.data(), 3);
    EXPECT_TRUE(std::isnan(into[0]) && std::isnan(into[1]));
    EXPECT_EQ(into[2], op == ReduceOp::Min ? 2 : 3);
  }
}

}  // namespace
}  // namespace rankrun::worker::collective
