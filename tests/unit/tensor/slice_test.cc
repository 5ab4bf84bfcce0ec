// tests/sharding checks whole jobs against NumPy.

#include "data/tensor/slice.h"

#include <cstring>
#include <numeric>

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "data/tensor/joining.h"
#include "data/tensor/stored.h"

namespace rankrun {
namespace {

using testing::ElementsAre;

std::pair<Shape, Box> any_box() {
  Shape whole(*rc::gen::inRange(0, 5));
  Box box;
  for (int64_t& extent : whole) {
    extent = *rc::gen::inRange<int64_t>(0, 6);
    box.start.push_back(*rc::gen::inRange<int64_t>(0, extent + 1));
    box.shape.push_back(*rc::gen::inRange<int64_t>(0, extent - box.start.back() + 1));
  }
  return {whole, box};
}

// The offset of each of the box's bytes, found one element at a time.
std::vector<uint64_t> offsets_in(const Shape& whole, const Box& box, size_t element) {
  std::vector<uint64_t> offsets;
  for (uint64_t byte = 0; byte < Tensor{DType::UInt8, whole}.byte_count() * element; ++byte) {
    auto rest = static_cast<int64_t>(byte / element);
    bool is_inside = true;
    for (size_t axis = whole.size(); axis-- > 0; rest /= whole[axis]) {
      const int64_t index = rest % whole[axis] - box.start[axis];
      is_inside = is_inside && index >= 0 && index < box.shape[axis];
    }
    if (is_inside) offsets.push_back(byte);
  }
  return offsets;
}

RC_GTEST_PROP(Runs, CoverTheBoxFromAnyByte, ()) {
  const auto [whole, box] = any_box();
  const std::vector<uint64_t> offsets = offsets_in(whole, box, 2);
  const Runs runs(whole, box, 2);
  RC_ASSERT(runs.size() == offsets.size());

  const auto begin = *rc::gen::inRange<uint64_t>(0, offsets.size() + 1);
  std::vector<uint64_t> visited(offsets.begin(), offsets.begin() + begin);
  runs.visit(begin, runs.size(), [&](uint64_t offset, uint64_t own, uint64_t length) {
    RC_ASSERT(own == visited.size());
    while (length-- > 0) visited.push_back(offset++);
  });
  RC_ASSERT(visited == offsets);

  for (uint64_t offset = 0; offset <= Tensor{DType::Int16, whole}.byte_count() + 2; ++offset) {
    const uint64_t before = std::ranges::lower_bound(offsets, offset) - offsets.begin();
    RC_ASSERT(runs.bytes_before(offset) == before);
  }
}

// The length of each read that a box of a matrix of bytes takes.
std::vector<size_t> reads_for(const Shape& whole, const Box& box) {
  std::vector<size_t> lengths;
  read_box(
      {{.dtype = DType::UInt8, .shape = whole}}, box,
      [&](uint64_t /*offset*/, std::span<std::byte> into) { lengths.push_back(into.size()); },
      allocate_host);
  return lengths;
}

TEST(ReadBox, SkipsLongGapsAndReadsThroughShortOnes) {
  EXPECT_THAT(reads_for({1000, 100}, {{250, 0}, {250, 100}}), ElementsAre(25'000));
  EXPECT_THAT(reads_for({1000, 100}, {{0, 50}, {1000, 10}}), ElementsAre(99'910));
  EXPECT_THAT(reads_for({3, 100'000}, {{0, 10}, {3, 7}}), ElementsAre(7, 7, 7));
  EXPECT_THAT(reads_for({3, 100}, {{0, 100}, {3, 0}}), ElementsAre());
}

TEST(Mesh, OrdersRanksAsItsListDoes) {
  const Mesh mesh{{"data", "model"}, {2, 3}, {5, 3, 1, 0, 2, 4}};
  EXPECT_THAT(coordinates_of(mesh, 2), ElementsAre(1, 1));
  EXPECT_THAT(ranks_along(mesh, "model", 3), ElementsAre(5, 3, 1));
  EXPECT_THAT(ranks_along(mesh, "data", 4), ElementsAre(1, 4));

  const auto slice_of_rank_0 = [&](const Sharding& sharding) {
    return describe(box_of({4, 20}, sharding, pieces_of_ranks(mesh, sharding)[0]), {4, 20});
  };
  EXPECT_EQ(slice_of_rank_0({{-1, {"data", "model"}}}), "[:, 11:14]");
  EXPECT_EQ(slice_of_rank_0({{-1, {"model", "data"}}}), "[:, 4:8]");
}

TEST(DTypeNames, AreThoseThatAJobMayUse) {
  for (const std::string_view name : kDTypeNames) {
    EXPECT_EQ(dtype_named(name).transform([](DType dtype) { return name_of(dtype); }), name);
  }
  EXPECT_EQ(kDTypeNames.size(), std::to_underlying(DType::Float8E8M0FNU) + 1);
}

}  // namespace
}  // namespace rankrun
