// The nccl plugin's own logic and its handling of faults, over fake_nccl.h. tests/gpu has the rest.

#include <barrier>
#include <cstring>
#include <functional>
#include <map>
#include <thread>

#include <gmock/gmock.h>

#include "tests/unit/collective/fake_nccl.h"
#include "tests/unit/collective/tensors.h"
#include "worker/collective/connect.h"

namespace rankrun::worker::collective {
namespace {

using Ints = std::vector<int32_t>;
using testing::StartsWith;

// Host memory that calls itself a GPU's.
struct FakeGpu : Device {
  DeviceKind kind() const override { return DeviceKind::Cuda; }
  int ordinal() const override { return 1; }
  int count() const override { return 4; }
  std::string description() const override { return "fake"; }
  void* stream() const override { return nullptr; }
  bool idle() override { return !busy; }
  void synchronize() override {}
  double time(const std::function<void()>& /*work*/) override {
    throw std::logic_error("no clock");
  }
  Tensor allocate(DType dtype, const Shape& shape) override {
    return {dtype, shape, host_tensor(dtype, shape).data, kind()};
  }
  void copy(const Tensor& from, const Tensor& to) override {
    std::memcpy(to.data.get(), from.data.get(), from.byte_count());
  }

  Tensor ints(const Ints& values) { return to_device(vector_of(DType::Int32, values)); }

  bool busy = false;
};

struct ThreadStore : Store {
  explicit ThreadStore(int ranks) : meeting(ranks) {}
  void put(const std::string& key, const std::string& value) override { values[key] = value; }
  void barrier() override { meeting.arrive_and_wait(); }
  std::string get(const std::string& key) override { return values.at(key); }

  std::barrier<> meeting;
  std::map<std::string, std::string> values;
};

void on_ranks(int size, const std::function<void(Communicator&, FakeGpu&)>& body) {
  ThreadStore store(size);
  const auto live = [&](int rank) {
    FakeGpu gpu;
    body(*connect(gpu, {{rank, size}, store, -1, std::chrono::minutes(1)}), gpu);
  };
  std::vector<std::jthread> threads(size);
  for (int rank = 0; rank < size; ++rank) threads[rank] = std::jthread(live, rank);
}

TEST(Nccl, BuildsMovementsFromSendsAndReceives) {
  on_ranks(3, [](Communicator& world, FakeGpu& gpu) {
    const int r = world.rank();
    const Tensor own = gpu.ints({10 * r, 10 * r + 1, 10 * r + 2});
    EXPECT_EQ(values_of<int32_t>(world.all_to_all(own)), (Ints{r, 10 + r, 20 + r}));

    const Tensor part = gpu.ints({-1});
    world.scatter(own, part, 2);
    EXPECT_EQ(values_of<int32_t>(part), Ints{20 + r});

    const auto whole = world.gather(part, 1);
    EXPECT_EQ(whole ? values_of<int32_t>(*whole) : Ints(), (r == 1 ? Ints{20, 21, 22} : Ints()));

    world.send_recv({gpu.ints({}), (r + 1) % 3, 4}, {gpu.ints({}), (r + 2) % 3, 4});
    world.send_recv({gpu.ints({r}), (r + 1) % 3, 5}, {part, (r + 2) % 3, 5});
    EXPECT_EQ(values_of<int32_t>(part), Ints{(r + 2) % 3});
  });
}

TEST(Nccl, WidensWhatItCannotReduce) {
  on_ranks(2, [](Communicator& world, FakeGpu& gpu) {
    const Tensor shorts = gpu.to_device(vector_of<int16_t>(DType::Int16, {-300, 20000}));
    EXPECT_EQ(values_of<int16_t>(world.all_reduce(shorts, ReduceOp::Sum)),
              (std::vector<int16_t>{-600, 40000 - 65536}));
    const Tensor bytes = gpu.to_device(vector_of<uint8_t>(DType::UInt8, {200}));
    EXPECT_EQ(values_of<uint8_t>(world.all_reduce(bytes, ReduceOp::Average))[0], 200);
  });
}

TEST(Nccl, MembersAloneMakeASubgroupAndAllAreClosed) {
  on_ranks(4, [](Communicator& world, FakeGpu& gpu) {
    const int r = world.rank();
    const auto sum = [&](const std::vector<int>& members) {
      return values_of<int32_t>(world.subgroup(members).all_reduce(gpu.ints({r}), ReduceOp::Sum));
    };
    if (r != 1) {
      EXPECT_EQ(sum({3, 0, 2}), Ints{5});
    }
    if (r != 0) {
      EXPECT_EQ(sum({3, 2, 1}), Ints{6});
    }
    EXPECT_EQ(fake_nccl::open_count(), r < 2 ? 2 : 3);
    world.finish();
    EXPECT_EQ(fake_nccl::open_count(), 0);
  });
}

TEST(Nccl, AWaitEndsWhenAnotherGroupsCollectiveFails) {
  on_ranks(2, [](Communicator& world, FakeGpu& gpu) {
    void* handle = world.subgroup({1, 0}).native_handle();
    fake_nccl::put_in(*static_cast<ncclComm_t*>(handle), ncclRemoteError);
    gpu.busy = true;
    EXPECT_THAT(error_of([&] { world.wait(); }),
                StartsWith("CollectiveError: a collective failed in NCCL: remote process exited"));
  });
}

std::string error_of_start_in(ncclResult_t state) {
  ThreadStore store(1);
  store.put("nccl-id", "");
  FakeGpu gpu;
  fake_nccl::start_in(state);
  return error_of([&] { connect(gpu, {{}, store, -1, std::chrono::seconds(1)}); });
}

TEST(Nccl, StartUpEndsAtAnErrorOrTheDeadline) {
  EXPECT_THAT(error_of_start_in(ncclSystemError),
              StartsWith("CollectiveError: start-up failed in NCCL: unhandled system error"));
  EXPECT_THAT(error_of_start_in(ncclInProgress),
              StartsWith("CollectiveError: NCCL's start-up did not end within 1 s"));
}

}  // namespace
}  // namespace rankrun::worker::collective
